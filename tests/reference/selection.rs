//! Chooses the victims for a layout, by trying sets of them in order.

use std::cell::Cell;

use apportion_core::Amount;

use super::Reference;
use super::laws::{Case, Contested};
use super::rules::Resident;
use super::state::Claim;
use super::vector::Vector;
use super::victims::Victim;

/// The core's search is bounded too, but not so soon.
const MOST_TRIES: usize = 300;

#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    Node(usize),
    Maximum(usize),
}

/// What is lacking where.
pub type Need = Vec<(Site, Vector)>;

pub struct Selection<'a> {
    pub books: &'a Reference,
    pub case: &'a Case<'a>,
    pub need: &'a Need,
    pub claims: &'a [Claim],
    /// In order, and none that the policy protects.
    pub victims: Vec<&'a Victim>,
    /// Counts the sets that it has tried after the first.
    pub tries: &'a Cell<usize>,
}

impl<'a> Selection<'a> {
    pub fn is_too_long(tries: &Cell<usize>) -> bool {
        tries.get() > MOST_TRIES
    }

    /// Drops the victims that cannot be part of any choice.
    pub fn narrowed(mut self) -> Self {
        let victims = std::mem::take(&mut self.victims).into_iter();
        let is_there =
            |victim: &Victim| self.need.iter().any(|(site, _)| self.freed(victim, *site).is_some());
        self.victims = victims.filter(|it| is_there(it) && self.may_go_after(it, &[])).collect();
        self
    }

    pub fn choose(&self, may_break: bool) -> Option<Vec<&'a Victim>> {
        let near: Vec<&Victim> =
            self.victims.iter().copied().filter(|it| self.is_near(it)).collect();
        if !self.is_admitted(&[]) && !self.is_admitted(&near) {
            return None;
        }
        let taken = self.search(false).or_else(|| may_break.then(|| self.search(true))?)?;
        Some(self.reprieve(taken, |fewer| self.is_met(fewer)))
    }

    pub fn choose_most(&self) -> Vec<&'a Victim> {
        let (taken, _) = self.take_all_that_help(true);
        let left = self.lacking(&taken);
        self.reprieve(taken, |fewer| self.lacking(fewer) == left)
    }

    pub fn is_met(&self, taken: &[&Victim]) -> bool {
        self.lacking(taken).iter().flatten().all(|&lacking| lacking == 0)
            && self.is_admitted(taken)
            && self.unpacked(taken).is_empty()
    }

    /// The nodes and resources in which the claims find no devices.
    fn unpacked(&self, taken: &[&Victim]) -> Vec<(usize, usize)> {
        let mut unpacked = Vec::new();
        for (site, lacking) in self.need {
            let Site::Node(node) = *site else { continue };
            let freed = without_repeats(taken).filter_map(|victim| victim.freed.get(&node));
            let room =
                freed.fold(self.case.prospect.rooms[node].clone(), |room, it| room.plus(it, 1));
            unpacked.extend(
                lacking
                    .positive()
                    .filter(|&it| lacks_devices(self.claims, (node, it), &room))
                    .map(|it| (node, it)),
            );
        }
        unpacked
    }

    /// Whether there is an order in which each may go.
    pub fn is_lawful(&self, taken: &[&Victim], may_break: bool) -> bool {
        let fits_its_gang = |victim: &&Victim| {
            let mates = || taken.iter().filter(|it| it.job == victim.job);
            (!victim.is_gang || mates().count() == 1)
                && victim.spare.is_none_or(|(_, most)| {
                    mates().filter(|it| it.spare == victim.spare).count() <= most
                })
        };
        let mut rest = taken.to_vec();
        let could_go_last = |rest: &[&Victim], index: usize| {
            self.may_go_after(rest[index], &[&rest[..index], &rest[index + 1..]].concat())
        };
        while let Some(last) = (0..rest.len()).rfind(|&index| could_go_last(&rest, index)) {
            rest.remove(last);
        }
        rest.is_empty()
            && taken.iter().all(fits_its_gang)
            && (may_break || self.books.leaves_guarantees_whole(self.case, taken))
    }

    fn search(&self, may_break: bool) -> Option<Vec<&'a Victim>> {
        let (taken, has_passed_over) = self.take_all_that_help(may_break);
        if self.is_met(&taken) && !has_passed_over {
            return Some(taken);
        }
        (1..=self.victims.len())
            .find_map(|end| self.extend(Vec::new(), &self.victims[..end], may_break))
    }

    fn take_all_that_help(&self, may_break: bool) -> (Vec<&'a Victim>, bool) {
        let (mut taken, mut has_passed_over) = (Vec::new(), false);
        for &victim in &self.victims {
            if self.is_met(&taken) {
                break;
            }
            if self.helps(victim, &taken, may_break) {
                taken.push(victim);
                has_passed_over |= taken
                    .pop_if({
                        let is_lawful = self.is_lawful(&taken, may_break);
                        move |_| !is_lawful
                    })
                    .is_some();
            }
        }
        (taken, has_passed_over)
    }

    fn extend(
        &self,
        taken: Vec<&'a Victim>,
        rest: &[&'a Victim],
        may_break: bool,
    ) -> Option<Vec<&'a Victim>> {
        if !taken.is_empty() && self.is_met(&taken) {
            return Some(taken);
        }
        let is_in_reach =
            self.lacking(&[&taken, rest].concat()).iter().flatten().all(|&it| it == 0);
        if !is_in_reach || Self::is_too_long(self.tries) {
            return None;
        }
        self.tries.set(self.tries.get() + 1);
        (0..rest.len()).filter(|&next| self.helps(rest[next], &taken, may_break)).find_map(|next| {
            let more = [&taken[..], &rest[next..=next]].concat();
            self.is_lawful(&more, may_break)
                .then(|| self.extend(more, &rest[next + 1..], may_break))?
        })
    }

    fn helps(&self, victim: &Victim, taken: &[&Victim], may_break: bool) -> bool {
        let frees_a_part = |(node, resource): (usize, usize)| {
            victim.freed.get(&node).is_some_and(|it| it.get(resource) > 0)
        };
        let relieves = self.lacking(&[taken, &[victim]].concat()) != self.lacking(taken)
            || self.unpacked(taken).into_iter().any(frees_a_part);
        (relieves || self.is_near(victim) && !self.is_admitted(&[]))
            && (may_break || self.books.leaves_guarantees_whole(self.case, &[victim]))
    }

    fn reprieve(
        &self,
        mut taken: Vec<&'a Victim>,
        holds: impl Fn(&[&Victim]) -> bool,
    ) -> Vec<&'a Victim> {
        for position in (0..taken.len()).rev() {
            let fewer = [&taken[..position], &taken[position + 1..]].concat();
            if holds(&fewer) {
                taken = fewer;
            }
        }
        taken
    }

    fn lacking(&self, taken: &[&Victim]) -> Vec<Vec<Amount>> {
        let of_site = |(site, lacking): &(Site, Vector)| {
            let freed = |it| {
                taken
                    .iter()
                    .filter_map(|victim| self.freed(victim, *site))
                    .map(|freed| freed.get(it))
                    .sum::<Amount>()
            };
            lacking.positive().map(|it| (lacking.get(it) - freed(it)).max(0)).collect()
        };
        self.need.iter().map(of_site).collect()
    }

    /// `None` if it is not there.
    fn freed<'v>(&self, victim: &'v Victim, site: Site) -> Option<&'v Vector> {
        match site {
            Site::Node(node) => victim.freed.get(&node),
            Site::Maximum(top) => {
                self.books.path_from(victim.leaf).any(|it| it == top).then_some(&victim.charge)
            }
        }
    }

    fn is_near(&self, victim: &Victim) -> bool {
        self.claims.iter().any(|claim| victim.freed.contains_key(&claim.node))
    }

    fn may_go_after(&self, victim: &Victim, gone: &[&Victim]) -> bool {
        let sites = self.need.iter().filter(|(site, _)| self.freed(victim, *site).is_some());
        let contested: Contested = sites
            .flat_map(|(_, lacking)| lacking.positive())
            .flat_map(|it| [it, self.books.plain(it)])
            .collect();
        self.books.may_go_after(self.case, victim, &contested, gone)
    }

    fn is_admitted(&self, taken: &[&Victim]) -> bool {
        if !self.books.has_rules {
            return true;
        }
        let gone: Vec<Resident> =
            without_repeats(taken).flat_map(|it| &it.residents).copied().collect();
        if let [claim] = self.claims {
            return self.case.prospect.sites.admits_without(claim.terms.on(claim.node), &gone);
        }
        let mut sites = self.case.prospect.sites.clone();
        gone.into_iter().for_each(|resident| sites.add(resident, -1));
        self.books.in_admitted_order(self.claims, &sites).is_some()
    }
}

/// Whether there are fractions of the resource on the node, and the claims cannot be packed there.
pub fn lacks_devices(claims: &[Claim], (node, resource): (usize, usize), room: &Vector) -> bool {
    let tasks = Vec::from_iter(
        claims.iter().filter(|it| it.node == node).map(|it| it.grant.on_node.clone()),
    );
    tasks.iter().chain([room]).any(|it| it.parts.keys().any(|it| it.0 == resource))
        && room.pack_one(resource, &tasks).is_none()
}

/// A gang's spare tasks may be listed with the whole of it.
fn without_repeats<'a>(taken: &'a [&Victim]) -> impl Iterator<Item = &'a Victim> {
    taken
        .iter()
        .copied()
        .filter(|it| it.is_gang || !taken.iter().any(|other| other.is_gang && other.job == it.job))
}
