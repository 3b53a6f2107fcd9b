//! Orders a saddle-point matrix without pairs, where each constraint can wait for unknowns that determine it.
//!
//! A constraint has no diagonal, and gets one by the elimination of an unknown that it involves. Each unknown serves
//! only one constraint, and joins the others that it involves to that one. In incompressible flow, this keeps back one
//! pressure of each subdomain, whose constant would be undetermined (de Niet and Wubs' ordering of F-matrices).

use crate::graph::{Graph, NONE, inverse, representative};
use crate::parallel::tabulate;

/// So many constraints may be left without an unknown of their own. They go last.
const MOST_LEFT_OVER: usize = 8;

#[derive(Clone, PartialEq)]
pub(super) struct Constraints {
    is_constraint: Vec<bool>,
    /// For each other vertex, the constraints in which it has a large entry. These lists go one way only.
    involved: Graph,
    /// Whether each waits for all its unknowns, which is stable whatever their sizes are.
    pub(super) wait_for_all: bool,
}

impl Constraints {
    /// `None` if the unknowns do not suffice for the constraints.
    pub(super) fn new(is_constraint: Vec<bool>, involved: Graph) -> Option<Self> {
        // A constraint that no unknown involves is left over in any order.
        let mut is_left = is_constraint.clone();
        involved.neighbours.iter().for_each(|&constraint| is_left[constraint as usize] = false);
        if is_left.into_iter().filter(|&is_left| is_left).count() > MOST_LEFT_OVER {
            return None;
        }
        let natural: Vec<u32> = (0..involved.len() as u32).collect();
        let constraints = Self { is_constraint, involved, wait_for_all: false };
        let left_over = constraints.times(&natural).into_iter().filter(|&time| time == NONE).count();
        (left_over <= MOST_LEFT_OVER).then_some(constraints)
    }

    /// Moves each constraint that comes too early to just after the unknown that it waits for.
    pub(super) fn arrange(&self, graph: &Graph, order: &mut [u32]) {
        let times = if self.wait_for_all { self.latest_times(graph, order) } else { self.times(order) };
        // Each vertex that stays is alone at its time, so only those that move need sorting.
        let mut waiting = Vec::new();
        let mut staying = Vec::with_capacity(order.len());
        for (place, &vertex) in (0..).zip(&*order) {
            if times[vertex as usize] == place { &mut staying } else { &mut waiting }
                .push((times[vertex as usize], vertex));
        }
        waiting.sort_by_key(|&(time, _)| time);
        let (mut waiting, mut staying) = (waiting.into_iter().peekable(), staying.into_iter().peekable());
        for place in order {
            let is_due = |&(time, _): &(u32, u32)| staying.peek().is_none_or(|next| time < next.0);
            *place =
                waiting.next_if(is_due).or_else(|| staying.next()).expect("each vertex is in one list").1;
        }
    }

    /// For each vertex its place in `order`, and for a constraint that of its last unknown if this is later.
    fn latest_times(&self, graph: &Graph, order: &[u32]) -> Vec<u32> {
        let places = inverse(order);
        tabulate(order.len(), |vertex| {
            let unknowns = graph
                .around(vertex)
                .filter(|&other| self.is_constraint[vertex] && !self.is_constraint[other]);
            unknowns.map(|unknown| places[unknown]).fold(places[vertex], u32::max)
        })
    }

    /// For each vertex, the place in `order` at which it can be eliminated, or `NONE` if it is left over.
    fn times(&self, order: &[u32]) -> Vec<u32> {
        // A set of joined constraints is named by its last member, which alone still waits. A further vertex, later
        // than all, names the constraints that wait no more.
        let (places, ground) = (inverse(order), order.len() as u32);
        let place = |vertex: u32| places.get(vertex as usize).copied().unwrap_or(ground);
        let mut sets: Vec<u32> = (0..=ground).collect();
        let mut times =
            tabulate(order.len(), |vertex| if self.is_constraint[vertex] { NONE } else { places[vertex] });
        for (now, &unknown) in (0..).zip(order) {
            let involved = self.involved.around(unknown as usize);
            let alone = (involved.len() == 1).then_some(ground);
            let names = involved.map(|vertex| representative(&mut sets, vertex as u32)).chain(alone);
            let ends = names.map(|name| (place(name), name)).fold(None, |ends, next| {
                let (first, last) = ends.unwrap_or((next, next));
                Some((next.min(first), next.max(last)))
            });
            if let Some(((own, first), (_, last))) = ends.filter(|(first, last)| first != last) {
                (times[first as usize], sets[first as usize]) = (own.max(now), last);
            }
        }
        times
    }
}
