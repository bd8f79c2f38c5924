//! Faults that only a purposeful request brings out.

use super::Sabotage;

pub fn table() -> Vec<Sabotage> {
    vec![]
}
