//! The typical requests, counted afresh from the tasks. No scenario has enough for any to fade.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use apportion_core::policy::{TypicalRequest, TypicalRequests};
use apportion_core::{Request, Selector};

use super::Reference;
use super::rules::{Class, SSD};

const MOST_PUBLISHED: usize = 128;

impl Reference {
    pub(super) fn step_typical_requests(&mut self) {
        let arrived = self.tasks.iter().filter(|task| !task.is_resident).count();
        if arrived >= 2 * self.typical_tasks {
            self.typical_tasks = arrived;
        }
        if self.placement.is_some() {
            Arc::make_mut(&mut self.view).typical = Some(Arc::new(self.typical_requests()));
        }
    }

    fn typical_requests(&self) -> TypicalRequests {
        let mut counts = BTreeMap::<_, usize>::new();
        for task in self.tasks.iter().filter(|task| !task.is_resident).take(self.typical_tasks) {
            let mut resources = task.terms.request.resources.clone();
            resources.retain(|_, amount| *amount > 0);
            *counts.entry((resources, labels_of(&task.terms.request))).or_default() += 1;
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|it| Reverse(it.1));
        counts.truncate(MOST_PUBLISHED);
        let all: usize = counts.iter().map(|it| it.1).sum();
        let request = |((resources, selector), count)| TypicalRequest {
            share: count as f64 / all as f64,
            resources: self.in_units(&self.vector(&resources)).collect(),
            selector,
        };
        TypicalRequests::new(counts.into_iter().map(request).collect())
    }
}

fn labels_of(request: &Request) -> Selector {
    let mut labels = request.selector.clone();
    labels.extend(
        (Class::of(request) == Class::Ssd).then(|| (SSD.0.to_owned(), [SSD.1.to_owned()].into())),
    );
    labels
}
