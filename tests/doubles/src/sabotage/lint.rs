//! Faults in the definitions that a server lists.

use super::Sabotage;

pub fn table() -> Vec<Sabotage> {
    vec![]
}
