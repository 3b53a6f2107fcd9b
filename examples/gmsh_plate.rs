//! Heat conduction on a mesh from Gmsh, with two materials and all three kinds of boundary condition.
//!
//! It writes `plate.vtu` for ParaView and a picture, `plate.svg`, to the folder that its argument names or else to a
//! temporary one.

use std::path::{Path, PathBuf};

use cudirect::fem::{Coefficient, ElementOperator, Form, Mesh, PMultigrid, Space};
use cudirect::{Handle, Result, SolverCg, SolverControl, SolverDirect, Vector, io};

/// The picture's pixels along x and y, and the side of one.
const PIXELS: [usize; 2] = [320, 200];
const PIXEL: f64 = 0.0125;

fn main() -> Result<()> {
    let (handle, mesh) =
        (Handle::auto()?, Mesh::read(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/plate.msh"))?);
    let (pipe, air, cooler) =
        (mesh.boundary_named("pipe")?, mesh.boundary_named("air")?, mesh.boundary_named("cooler")?);

    // The pipe is at 100 degrees, the cooler draws 600 W/m², and the air at 20 degrees takes 10 W/m² for each degree.
    let space = Space::new(&handle, &mesh, 4, |face| pipe.contains(face))?;
    let conductivity = Coefficient::by_material(&mesh, &[("steel", 45.0), ("foam", 1.0)], None)?;
    let transfer = move |face: &_, _| if air.contains(face) { 10.0 } else { 0.0 };
    let a = ElementOperator::<f64>::new(
        &space,
        &Form::laplace().with_diffusion(conductivity).with_robin(transfer.clone()),
    )?;
    let (mut u, mut b) =
        (Vector::zeros(&handle, space.unknowns())?, Vector::zeros(&handle, space.unknowns())?);
    space.add_flux(
        &mut b,
        |face, at| if cooler.contains(face) { -600.0 } else { 20.0 * transfer(face, at) },
    )?;
    a.constrain(&mut u, &mut b, |_| 100.0)?;

    let control = SolverControl::new(100, 0.0).with_relative_tolerance(1e-10);
    let cycle =
        PMultigrid::new().build(&space, a.form(), &SolverDirect::new(&handle, control, "Cholesky"))?;
    let report = SolverCg::new(&handle, control).solve(&a, &mut u, &b, cycle)?;

    let [width, height] = PIXELS;
    let centre =
        |pixel: usize| [pixel % width, height - 1 - pixel / width].map(|index| (index as f64 + 0.5) * PIXEL);
    let slice = Vec::from_iter((0..width * height).map(centre).map(|[x, y]| [x, y, 0.25]));
    let temperatures = space.probe(&slice)?.values(&u)?;
    assert!(temperatures.iter().flatten().all(|temperature| (20.0..101.0).contains(temperature)));

    let folder = std::env::args_os().nth(1).map_or_else(std::env::temp_dir, PathBuf::from);
    space.write_vtk(folder.join("plate.vtu"), &u)?;
    draw(&folder.join("plate.svg"), &temperatures)?;
    println!(
        "{} unknowns, {} iterations; wrote plate.vtu and plate.svg to {}",
        u.len(),
        report.steps,
        folder.display()
    );
    Ok(())
}

/// In bands of five degrees, from blue at 20 to red at 100. The hole has no values.
fn draw(path: &Path, temperatures: &[Option<f64>]) -> Result<()> {
    let [width, height] = PIXELS;
    let bands =
        Vec::from_iter(temperatures.iter().map(|value| value.map(|value| (value / 5.0).min(19.0) as usize)));
    io::write_whole(path, |out| {
        writeln!(
            out,
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="640">"#
        )?;
        for band in 4..20 {
            write!(
                out,
                r#"<path shape-rendering="crispEdges" stroke="hsl({},75%,55%)" d=""#,
                16 * (19 - band)
            )?;
            for (y, row) in bands.chunks(width).enumerate() {
                let mut x = 0;
                for run in row.chunk_by(|a, b| a == b) {
                    if run[0] == Some(band) {
                        write!(out, "M{x} {y}.5h{}", run.len())?;
                    }
                    x += run.len();
                }
            }
            writeln!(out, r#""/>"#)?;
        }
        writeln!(out, "</svg>")
    })
}
