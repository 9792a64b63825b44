//! What node labels usually mean.

/// `rack`, `example.com/rack`, `topology-rack` and the like, but not `track`.
pub fn names_racks(label: &str) -> bool {
    label.rsplit(['/', '.', '-', '_']).next().is_some_and(|word| word.eq_ignore_ascii_case("rack"))
}
