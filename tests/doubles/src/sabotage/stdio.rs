//! Faults of the byte stream and of the process.

use super::Sabotage;

pub fn table() -> Vec<Sabotage> {
    vec![]
}
