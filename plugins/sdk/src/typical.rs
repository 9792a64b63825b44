//! The typical requests, and what a policy makes of them.

use std::sync::{Mutex, PoisonError};

use crate::{Node, PlacementRequest, TypicalRequest, host};

impl TypicalRequest {
    /// Whether its selector lets it run on the node. It asks the host for each label.
    pub fn admits(&self, node: &Node) -> bool {
        let has_one_of = |(key, values): &(String, Vec<String>)| {
            host::label(node.id, key).is_some_and(|value| values.contains(&value))
        };
        self.selector.iter().all(has_one_of)
    }
}

/// What a policy made of the typical requests, kept until they or the list of resources change.
pub struct PerEdition<T>(Mutex<Option<((u64, usize), T)>>);

impl<T> Default for PerEdition<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> PerEdition<T> {
    /// Lends it to `read`, after `make` has made it if need be. `read` may note in it what it has
    /// worked out, so long as no answer depends on which questions came before.
    pub fn with<R>(
        &self,
        request: &PlacementRequest,
        make: impl FnOnce(Vec<TypicalRequest>) -> T,
        read: impl FnOnce(&mut T) -> R,
    ) -> R {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let edition = (request.edition, request.resources.len());
        kept.take_if(|(old, _)| *old != edition);
        read(&mut kept.get_or_insert_with(|| (edition, make(host::typical_requests()))).1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Host, node, request, typical};

    #[test]
    fn what_is_made_lasts_until_the_typical_requests_change() {
        let (kept, mut made) = (PerEdition::default(), 0);
        let mut count = || {
            let make = |requests: Vec<_>| {
                made += 1;
                requests.len()
            };
            kept.with(&request([1.0, 0.0]), make, |count| *count)
        };
        assert_eq!([count(), count()], [0, 0]);
        Host { typical: vec![typical(1.0, [2.0, 0.0])], ..Host::default() }.install();
        assert_eq!([count(), count()], [1, 1]);
        assert_eq!(made, 2);
    }

    #[test]
    fn a_selector_needs_one_value_of_each_label() {
        let node = node([1.0, 0.0], [1.0, 0.0]);
        Host::default().with_label(node.id, "model", "T4").install();
        let any = || typical(1.0, [1.0, 0.0]);
        assert!(any().admits(&node));
        assert!(any().selecting("model", &["A10", "T4"]).admits(&node));
        assert!(!any().selecting("model", &["A10"]).admits(&node));
        assert!(!any().selecting("model", &["T4"]).selecting("zone", &["a"]).admits(&node));
    }
}
