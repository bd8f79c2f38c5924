//! JSON Schema: checking values against a server's schemas, and making values that fit them.

mod budget;
mod draw;
mod mismatch;
mod pattern;
mod plain;
mod role;
mod shape;
#[cfg(test)]
mod tests;
mod validator;

pub(crate) use budget::{check as affordable, resolve};
pub(crate) use draw::Dice;
pub(crate) use plain::ordinary;
pub(crate) use role::{Role, names_host, words};
pub(crate) use shape::{Kind, List, Object, Range, Shape, Text};
pub(crate) use validator::{Dialect, Unusable, Validator};
