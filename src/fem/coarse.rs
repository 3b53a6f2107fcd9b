//! The matrix of degree 1, which is whole on each rank.

use std::sync::Arc;

use parking_lot::Mutex;

use super::assemble::{element_matrices, entry_place};
use super::samples::Terms;
use super::space::{Lumped, PARTS_HEADER, Part, Restriction, Space};
use crate::backend::cpu::{for_rows, map};
use crate::backend::cuda::{Call, Grid, In, device_struct, kernels};
use crate::backend::{Buffer, Target};
use crate::csr::{CsrMatrix, Pattern, scan};
use crate::direct::{Analysis, Factors, SolverDirect};
use crate::error::{Result, check_index};
use crate::method::DirectMethod;
use crate::once::cached;
use crate::precond::Gather;
use crate::vector::Vector;

kernels! {
    source!("coarse.cu", PARTS_HEADER), [];
    fn count_columns(n: usize, rows: &Rows, counts: &Out<u32>);
    fn list_columns(n: usize, rows: &Rows, offsets: &In<u32>, columns: &Out<u32>);
    fn sum_entries(n: usize, rows: &Rows, offsets: &In<u32>, columns: &In<u32>, entries: &In<f64>, values: &Out<f64>);
}

device_struct! {
    /// As in coarse.cu.
    struct Rows<'a> { corners: In<'a, Part>, starts: In<'a, u32>, places: In<'a, u32>, free: u32 }
}

/// The part of p-multigrid's level of degree 1 that does not depend on the form, and that a space therefore keeps.
pub(super) struct CoarseLevel {
    /// With several ranks, the unknowns of the whole mesh.
    whole: Option<Restriction>,
    pattern: Arc<Pattern>,
    /// The latest Cholesky analysis, with a description of the solver that made it.
    analysis: Mutex<Option<(String, Analysis)>>,
}

impl CoarseLevel {
    /// Of a space of degree 1. It sends no messages.
    pub(super) fn of(space: &Space) -> Result<&Self> {
        cached(&space.0.coarse_level, || {
            let whole = (space.handle().ranks() > 1).then(|| space.whole()).transpose()?;
            let pattern = Arc::new(pattern(whole.as_ref().unwrap_or(&space.0.restriction))?);
            Ok(Self { whole, pattern, analysis: Mutex::new(None) })
        })
    }

    /// It is symmetric to the bit.
    pub(super) fn matrix(&self, terms: &Terms) -> Result<CsrMatrix> {
        let (_span, space) = (tracing::debug_span!("matrix of degree 1").entered(), &terms.space);
        let (handle, restriction) = (space.handle(), self.whole.as_ref().unwrap_or(&space.0.restriction));
        let len = check_index(
            "the number of entries in the element matrices",
            64 * restriction.elements() as u128,
        )?;
        // The ranks have consecutive runs of the elements.
        let (first, mut entries) = (handle.starts(space.elements())?[handle.rank()], space.scratch(len)?);
        handle.agree(element_matrices(terms, &mut entries.buffer, first))?;
        if let Some(robin) = &terms.robin {
            let corner = |[x, y, z]: [usize; 3]| x + 2 * y + 4 * z;
            let place = |element: usize, at| 64 * (first + element) + entry_place(corner(at), corner(at));
            let robin = Lumped::sum(
                robin.terms().map(|(element, at, weight)| (place(element, at), weight)).collect(),
            );
            handle.agree(entries.add_at(&robin.dofs, &robin.values))?;
        }
        handle.sum_on_device(&mut entries.buffer)?;
        let mut values = space.scratch(self.pattern.indices.len())?;
        sum_entries(restriction, &self.pattern, &entries, &mut values)?;
        Ok(CsrMatrix::assemble(self.pattern.clone(), values))
    }

    /// Cholesky's analysis depends on the pattern alone, and so serves the next form too.
    pub(super) fn factor(&self, solver: &SolverDirect, matrix: &CsrMatrix) -> Result<Factors> {
        if solver.method()? != DirectMethod::Cholesky {
            return solver.factor(matrix);
        }
        let key = format!("{solver:?}");
        let known = self.analysis.lock().clone().filter(|(known, _)| *known == key);
        let analysis = known.map_or_else(|| solver.analyse(matrix), |(_, analysis)| Ok(analysis))?;
        *self.analysis.lock() = Some((key, analysis.clone()));
        analysis.factor(matrix)
    }

    /// With several ranks: between the space's vectors and whole ones, whose unknowns are the vertices.
    pub(super) fn gather(&self, space: &Space) -> Result<Option<Gather>> {
        let Some(whole) = &self.whole else { return Ok(None) };
        let mut places = vec![0; space.unknowns()];
        let pairs = space.vertex_unknowns().into_iter().zip(whole.at_vertices(space.mesh()));
        pairs.filter_map(|(dof, place)| dof.zip(place)).for_each(|(dof, place)| places[dof] = place);
        Gather::new(space.handle(), whole.reach, places.into_iter()).map(Some)
    }
}

fn rows<'a>(call: &'a Call, restriction: &'a Restriction) -> Result<Rows<'a>> {
    let (uses, free) = (restriction.uses()?, restriction.fixed.start as u32);
    Ok(Rows {
        corners: restriction.on_device(call),
        starts: call.read(&uses.starts),
        places: call.read(&uses.places),
        free,
    })
}

/// A column, and a place among the entries of all elements.
type Term = (u32, usize);

/// On the CPU: lists a row's terms, sorted.
fn terms_of<'a>(restriction: &'a Restriction) -> Result<impl Fn(usize, &mut Vec<Term>) + Sync + 'a> {
    let (uses, free) = (restriction.uses()?, restriction.fixed.start);
    Ok(move |row: usize, terms: &mut Vec<Term>| {
        terms.clear();
        let own = uses.starts.host()[row] as usize..uses.starts.host()[row + 1] as usize;
        for used in uses.places.host()[own].iter().map(|&used| used as usize) {
            let place = |other: usize| used / 8 * 64 + entry_place(other.min(used % 8), other.max(used % 8));
            terms.extend(
                restriction.parts(used / 8).iter().enumerate().map(|(other, part)| (part.dof, place(other))),
            );
        }
        terms.retain(|&(column, _)| column as usize == row || (row < free && (column as usize) < free));
        terms.sort_unstable();
    })
}

fn pattern(restriction: &Restriction) -> Result<Pattern> {
    let (handle, n) = (&restriction.handle, restriction.reach);
    let same_column = |a: &Term, b: &Term| a.0 == b.0;
    let mut offsets = Buffer::zeros(handle.context(), n + 1)?;
    match handle.enter()? {
        Target::Cpu(_) => {
            let terms_of = terms_of(restriction)?;
            map(&mut offsets.host_mut()[..n], 64, |row, _| {
                let mut terms = Vec::with_capacity(64);
                terms_of(row, &mut terms);
                terms.chunk_by(same_column).count() as u32
            });
        }
        // SAFETY: there is a count for each row.
        Target::Cuda(call) => unsafe {
            kernel::count_columns(
                &call,
                Grid::Threads(n),
                n,
                &rows(&call, restriction)?,
                &call.write(&mut offsets),
            )?;
        },
    }
    let mut columns = Buffer::zeros(handle.context(), scan(handle, &mut offsets)?)?;
    match handle.enter()? {
        Target::Cpu(_) => {
            let terms_of = terms_of(restriction)?;
            for_rows(offsets.host(), columns.host_mut(), Vec::new, |terms, row, columns| {
                terms_of(row, terms);
                columns
                    .iter_mut()
                    .zip(terms.chunk_by(same_column))
                    .for_each(|(column, same)| *column = same[0].0);
            });
        }
        Target::Cuda(call) => {
            let (rows, offsets, columns) =
                (rows(&call, restriction)?, call.read(&offsets), call.write(&mut columns));
            // SAFETY: each row has room for the columns that were counted.
            unsafe { kernel::list_columns(&call, Grid::Threads(n), n, &rows, &offsets, &columns) }?;
        }
    }
    Ok(Pattern::from_valid((n, n), offsets, columns))
}

/// Fills `values`, which are zero.
fn sum_entries(
    restriction: &Restriction,
    pattern: &Pattern,
    entries: &Vector,
    values: &mut Vector,
) -> Result<()> {
    match restriction.handle.enter()? {
        Target::Cpu(_) => {
            let (terms_of, entries) = (terms_of(restriction)?, entries.buffer.host());
            for_rows(pattern.offsets.host(), values.buffer.host_mut(), Vec::new, |terms, row, values| {
                terms_of(row, terms);
                for (value, same) in values.iter_mut().zip(terms.chunk_by(|a, b| a.0 == b.0)) {
                    *value = if row < restriction.fixed.start {
                        same.iter().map(|term| entries[term.1]).sum()
                    } else {
                        1.0
                    };
                }
            });
            Ok(())
        }
        Target::Cuda(call) => {
            let (n, rows) = (restriction.reach, rows(&call, restriction)?);
            let (offsets, columns) = (call.read(&pattern.offsets), call.read(&pattern.indices));
            let (entries, values) = (call.read(&entries.buffer), call.write(&mut values.buffer));
            // SAFETY: the pattern is of these rows, and there are 64 entries for each of their elements.
            unsafe {
                kernel::sum_entries(&call, Grid::Threads(n), n, &rows, &offsets, &columns, &entries, &values)
            }
        }
    }
}
