//! Puts seeded, awkward questions to a policy.
