//! `cudirect bench bp5`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use cudirect::fem::ElementOperator;
use cudirect::io::Format;
use cudirect::{Error, Handle, Identity, Krylov, Operator, Result, SolverCg, SolverControl, Vector};
use serde_json::{Value, json};

use super::measure::{best_of_three, copy_bandwidth};
use crate::bp5::degree;
use crate::bp5::problem::{EPS, Equation, Geometry, Load, Problem, Shape};
use crate::clock::time;
use crate::output::{Progress, check_destination};
use crate::plot::{self, Panel, Scales};

/// Products in a timed batch.
const PRODUCTS: usize = 20;
/// What is timed: its key, its title, and the bytes for each unknown that its vectors must move.
const WORK: [(&str, &str, f64); 3] =
    [("operator", "operator", 16.0), ("plain_cg", "plain CG", 72.0), ("merged_cg", "merged CG", 72.0)];

#[derive(Args)]
pub struct Arguments {
    /// The degrees of the elements
    #[arg(long, value_name = "P,...", value_delimiter = ',', value_parser = degree())]
    #[arg(default_value = "1,2,3,4,5,6,7,8")]
    degrees: Vec<usize>,
    /// Elements along an edge times the degree [default: 16,32, and on a GPU 32,64,96,140,256]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    sizes: Option<Vec<usize>>,
    /// The shape of the elements; kershaw has eps 0.3
    #[arg(long, value_enum, ignore_case = true, default_value = "perturbed")]
    mesh: Shape,
    /// The equation
    #[arg(long, value_enum, ignore_case = true, default_value = "bp5")]
    problem: Equation,
    /// Where the operator gets its geometry from [default: stored,recomputed; for sine only stored]
    #[arg(long, value_enum, ignore_case = true, value_delimiter = ',')]
    geometry: Option<Vec<Geometry>>,
    /// Iterations of a timed solve
    #[arg(long, value_name = "K", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    iterations: u32,
    /// Where to draw throughput against size
    #[arg(long, value_name = "FILE", default_value = "bp5.svg")]
    plot: PathBuf,
}

impl Arguments {
    fn geometries(&self) -> &[Geometry] {
        let both = &[Geometry::Stored, Geometry::Recomputed];
        self.geometry.as_deref().unwrap_or(if self.mesh == Shape::Sine { &both[..1] } else { both })
    }

    /// In groups that share a space.
    fn problems(&self, handle: &Handle) -> Vec<Vec<Problem>> {
        let usual: &[usize] = if handle.is_gpu() { &[32, 64, 96, 140, 256] } else { &[16, 32] };
        let group = |degree: usize, size: usize| {
            let (elements, shape, equation) = ([(size / degree).max(2); 3], self.mesh, self.problem);
            let problem = |&geometry| Problem { degree, elements, shape, eps: EPS, equation, geometry };
            self.geometries().iter().map(problem).collect()
        };
        let sizes = self.sizes.as_deref().unwrap_or(usual);
        self.degrees.iter().flat_map(|&degree| sizes.iter().map(move |&size| group(degree, size))).collect()
    }
}

struct Row {
    problem: Problem,
    unknowns: usize,
    /// Unknowns a second, for each of `WORK`.
    rates: [f64; 3],
}

pub fn run(handle: &Handle, arguments: &Arguments, progress: &Progress) -> Result<Value> {
    check_destination(&arguments.plot, &[Format::Svg], &[])?;
    let (groups, mut rows) = (arguments.problems(handle), Vec::new());
    groups.iter().flatten().try_for_each(|problem| problem.check(handle, false, None))?;
    let bandwidth = copy_bandwidth(handle)?;
    for problems in &groups {
        let Some(first) = problems.first() else { continue };
        progress.show(format!("degree {}, {}³ elements", first.degree, first.elements[0]));
        let space = first.space(handle, &first.cube()?)?;
        let b = first.load(&space, Load::One)?;
        for &problem in problems {
            let rates =
                rates(&ElementOperator::new(&space, &problem.form())?, &b, arguments.iterations as usize)?;
            rows.push(Row { problem, unknowns: b.len(), rates });
        }
    }
    plot::write(&arguments.plot, Scales::LogX, ["DoFs", "G DoFs/s"], &panels(arguments, &rows), WORK.len())?;
    let rows: Vec<_> = rows.iter().map(|row| row.fields(bandwidth)).collect();
    Ok(json!({ "bytes_per_second": bandwidth, "plot": arguments.plot.to_string_lossy(), "rows": rows }))
}

fn rates(a: &ElementOperator, b: &Vector, iterations: usize) -> Result<[f64; 3]> {
    let (handle, mut x) = (b.handle(), b.try_clone()?);
    let product = best_of_three(|| {
        Ok(time(handle, || (0..PRODUCTS).try_for_each(|_| a.apply(&mut x, b)))?.1 / PRODUCTS as f64)
    })?;
    let mut step = |mut cg: Krylov<_, _>| {
        best_of_three(|| {
            x.fill(0.0)?;
            let (steps, seconds) = time(handle, || match cg.solve(&mut x, b) {
                Err(Error::NotConverged { steps, .. }) => Ok(steps),
                other => Ok(other?.steps),
            })?;
            Ok(seconds / steps as f64)
        })
    };
    let solver = SolverCg::new(handle, SolverControl::new(iterations, 0.0).with_relative_tolerance(1e-12));
    let seconds = [product, step(solver.prepare(a, Identity)?)?, step(solver.prepare_merged(a, Identity)?)?];
    Ok(seconds.map(|seconds| b.len() as f64 / seconds))
}

impl Row {
    fn fields(&self, bandwidth: f64) -> Value {
        let Problem { degree, elements: [side, ..], geometry, equation, .. } = self.problem;
        let points = (degree + if matches!(equation, Equation::Bp1 | Equation::Bp3) { 2 } else { 1 }).pow(3);
        // A 32-bit index at each node, with the geometry at each point or 22 numbers for the element.
        let stored = if equation == Equation::Bp1 { points } else { 6 * points };
        let coefficients = if equation == Equation::Helmholtz { points } else { 0 };
        let numbers = coefficients + if geometry == Geometry::Stored { stored } else { 22 };
        let element_bytes = 4 * (degree + 1).pow(3) + 8 * numbers;
        let mesh_bytes = (side.pow(3) * element_bytes) as f64 / self.unknowns as f64;
        let mut fields = json!({
            "degree": degree,
            "elements": side,
            "unknowns": self.unknowns,
            "geometry": name(geometry),
        });
        for ((key, _, vector_bytes), rate) in WORK.into_iter().zip(self.rates) {
            fields[format!("{key}_dofs_per_second")] = rate.into();
            fields[format!("{key}_share")] = (rate * (mesh_bytes + vector_bytes) / bandwidth).into();
        }
        fields
    }
}

fn panels(arguments: &Arguments, rows: &[Row]) -> Vec<Panel> {
    let panel = |geometry: Geometry, work: usize| {
        let line = |&degree: &usize| {
            let own =
                rows.iter().filter(|row| (row.problem.degree, row.problem.geometry) == (degree, geometry));
            let mut points: Vec<_> = own.map(|row| (row.unknowns as f64, row.rates[work] / 1e9)).collect();
            points.sort_by(|a, b| a.0.total_cmp(&b.0));
            (format!("degree {degree}"), points)
        };
        let title = format!(
            "{} {}, {} geometry",
            name(arguments.problem).to_uppercase(),
            WORK[work].1,
            name(geometry)
        );
        Panel { title, lines: arguments.degrees.iter().map(line).collect() }
    };
    arguments
        .geometries()
        .iter()
        .flat_map(|&geometry| (0..WORK.len()).map(move |work| panel(geometry, work)))
        .collect()
}

fn name(choice: impl ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}
