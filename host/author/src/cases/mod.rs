//! Test cases in YAML.
