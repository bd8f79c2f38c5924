//! protocol/shapes
