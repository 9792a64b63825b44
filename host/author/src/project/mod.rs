//! Makes and builds projects.
