//! Which seeds a seeded suite plays.

/// The first, and how many.
pub fn chosen(usual: u64) -> (u64, u64) {
    (setting("APPORTION_FIRST_SEED", 0), setting("APPORTION_SEEDS", usual))
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| {
        text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number"))
    })
}
