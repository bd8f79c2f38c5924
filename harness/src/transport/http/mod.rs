//! transport/http
