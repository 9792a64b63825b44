//! The room that is free now. What is taken of it is occupied in the transaction.

use std::borrow::Cow;
use std::sync::Arc;

use super::candidates::Anywhere;
use super::shortlist::Shortlist;
use super::{Pace, Room, Rules, Window, devices, filter, flavors, preferred};
use crate::index::{Cluster, Found, Indexes, Sieve};
use crate::model::*;
use crate::policy::Branch;
use crate::state::{Node, Savepoint, State, Transaction};

/// What one job may have of the free room.
pub struct Allowance<'a> {
    pub job: JobKey,
    /// Under its quotas.
    pub headroom: Bounds,
    pub window: Option<&'a mut Window>,
    pub within: &'a Within,
}

pub struct Free<'a, 't> {
    tx: &'a mut Transaction<'t>,
    index: &'a Indexes,
    start: Savepoint,
    allowance: Allowance<'a>,
    branch: Option<Branch>,
    /// The place of each task that is still to come, last first, if those are settled.
    layout: Option<Vec<Assignment>>,
    shortlist: Option<Shortlist>,
    heeds_preferences: bool,
    /// Whether some task had any.
    pub has_preferred: bool,
    taken: u32,
    charged: Amounts,
    /// What the tasks taken may have opened to others.
    pub hint: QueueingHint,
    /// After a failure for want of any node at all: the template, and which task of the gang it was.
    pub shortfall: Option<PodSet>,
}

impl<'a, 't> Free<'a, 't> {
    pub fn new(
        tx: &'a mut Transaction<'t>,
        index: &'a Indexes,
        mut allowance: Allowance<'a>,
    ) -> Self {
        allowance.within.flavors.iter().for_each(|(it, left)| allowance.headroom.tighten(it, left));
        let branch = index.scores.branch_for(Cluster { state: tx, index }, tx[allowance.job].queue);
        let (start, hint) = (tx.savepoint(), QueueingHint::Nothing);
        let (layout, shortlist, taken, charged, shortfall) = Default::default();
        Self {
            tx,
            index,
            start,
            allowance,
            branch,
            layout,
            shortlist,
            heeds_preferences: true,
            has_preferred: false,
            taken,
            charged,
            hint,
            shortfall,
        }
    }

    /// Each task goes to the node and the devices that it has in `layout`.
    pub fn following(self, layout: &[PodSetAssignment]) -> Self {
        let places = devices::singly(layout).into_iter().rev().map(|it| it.assignment);
        Self { layout: Some(places.collect()), ..self }
    }

    pub fn ignoring_preferences(self) -> Self {
        Self { heeds_preferences: false, ..self }
    }

    fn follow(
        &self,
        template: Template,
        Assignment { node, grant }: &Assignment,
    ) -> Option<NodeKey> {
        let (cluster, class) =
            (Cluster { state: self.tx, index: self.index }, &self.tx[template.class]);
        filter::suitable(self.tx, class, &self.tx[*node])?;
        let is_refused =
            |branch| self.index.scores.rank_of(cluster, (class, branch), *node).is_none();
        (grant.on_node.fits_in(&self.tx[*node].free)
            && self.allowance.admits(self.tx, &template, &self.tx[*node], grant)
            && !self.branch.is_some_and(is_refused))
        .then_some(*node)
    }

    /// On the flavors that `tier` leaves open.
    fn seek(&mut self, template: Template, tier: &Within) -> Option<NodeKey> {
        let (cluster, class) =
            (Cluster { state: self.tx, index: self.index }, &self.tx[template.class]);
        let preferences =
            self.heeds_preferences.then(|| preferred::preferences_of(self.tx, class)).flatten();
        self.has_preferred |= preferences.is_some();
        let is_open = |grant: &Grant| {
            tier.flavor_slots(grant) > 0 && self.allowance.within.flavor_slots(grant) > 0
        };
        let accepts = |node: &Node, grant: &Grant| {
            is_open(grant) && self.allowance.admits(self.tx, &template, node, grant)
        };
        if let Some(nodes) = self.allowance.within.domain_of(class.key) {
            self.shortlist.take_if(|known| known.class != class.key);
            let shortlist = self
                .shortlist
                .get_or_insert_with(|| Shortlist::new(cluster, (class.key, self.branch), nodes));
            return shortlist.next(cluster, preferences.as_deref(), accepts);
        }
        self.shortlist = None;
        if let Some(Window::Head(head)) = self
            .allowance
            .window
            .as_deref()
            .filter(|_| self.branch.is_none() && preferences.is_none())
        {
            let takes = |node: &Node| {
                filter::fitting(self.tx, class, node, &node.free, Rules::All)
                    .is_some_and(|it| accepts(node, it))
            };
            if let Some(found) = head.first_left(cluster, (class, &template), takes) {
                return found;
            }
        }
        let mut kinds = Sieve::OPEN.kinds;
        if tier.minds_flavors() || self.allowance.within.minds_flavors() {
            let may_take =
                |grant: &Arc<Grant>| is_open(grant) && self.allowance.headroom.admit(&grant.charge);
            let grants = class.grants.by_kind.iter().enumerate();
            kinds = grants
                .filter(|it| it.1.as_ref().is_some_and(may_take))
                .fold(0, |all, it| all | Sieve::bit_of(it.0));
        }
        let (branch, preferences) = (self.branch, preferences.as_deref());
        let anywhere =
            (kinds != 0).then_some(Anywhere { cluster, class, branch, kinds, accepts })?;
        let found = preferred::choose(cluster, (class, branch), preferences, &anywhere);
        if found == Found::Nothing && kinds == Sieve::OPEN.kinds {
            self.shortfall = Some(PodSet { template, count: self.taken + 1 });
        }
        found.node()
    }
}

impl Allowance<'_> {
    fn admits(&self, state: &State, template: &Template, node: &Node, grant: &Grant) -> bool {
        self.headroom.admit(&grant.charge)
            && self.window.as_ref().is_none_or(|it| it.admits(state, template, node, grant))
    }
}

impl Room for Free<'_, '_> {
    fn state(&self) -> &State {
        self.tx
    }

    fn pace(&self) -> Pace {
        Pace::OneTask
    }

    fn candidate(&mut self, set @ PodSet { template, .. }: PodSet) -> Option<NodeKey> {
        if let Some(layout) = &self.layout {
            return self.follow(template, layout.last()?);
        }
        let (job, anywhere) = (self.allowance.job, Within::default());
        if self.tx[self.tx[job].queue].is_guaranteed_flavors {
            let tiers = flavors::by_preference(
                self.tx,
                (job, &[PodSet { count: 1, ..set }]),
                &anywhere,
                &self.charged,
            );
            return tiers.iter().find_map(|tier| self.seek(template, tier));
        }
        self.seek(template, &anywhere)
    }

    fn left_on<'n>(&'n self, node: &'n Node) -> Cow<'n, Space> {
        Cow::Borrowed(&node.free)
    }

    fn settled(&self) -> Option<&Arc<Grant>> {
        Some(&self.layout.as_ref()?.last()?.grant)
    }

    fn take(&mut self, taken: &PodSetAssignment) {
        self.layout.iter_mut().for_each(|layout| _ = layout.pop());
        self.allowance.headroom.spend(&taken.grant().charge, 1);
        self.allowance.window.iter_mut().for_each(|window| window.spend(self.tx, taken, 1));
        self.hint = self.hint.max(self.tx.occupy(taken.set.class(), &taken.assignment, 1));
        self.taken += 1;
        if !taken.grant().flavors.is_empty() {
            self.charged.add(&taken.grant().charge);
        }
    }

    fn give_back(&mut self, taken: &[PodSetAssignment]) {
        self.tx.roll_back(self.start);
        if let Some(window) = &mut self.allowance.window {
            taken.iter().for_each(|it| window.spend(self.tx, it, -1));
        }
    }
}
