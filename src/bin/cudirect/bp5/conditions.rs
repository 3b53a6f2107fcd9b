//! Boundary conditions, coefficients and sources by tag, and the system that they make.

use clap::Args;
use cudirect::fem::{Boundary, Coefficient, ElementOperator, Face, Mesh, Space};
use cudirect::{Error, Handle, Result, Vector};

use super::problem::{Equation, Load, Problem, sines};

#[derive(Args, Default)]
pub struct Conditions {
    /// Fix u on the boundary with this name or tag. Once any condition is given, other faces have no flux; without
    /// any, u is 0 on all. Each of these options may be repeated
    #[arg(long, value_name = "TAG=U", allow_hyphen_values = true, value_parser = tagged::<1>)]
    dirichlet: Vec<Tagged<1>>,
    /// Set k ∂u/∂n = G on a boundary, with n pointing out
    #[arg(long, value_name = "TAG=G", allow_hyphen_values = true, value_parser = tagged::<1>)]
    neumann: Vec<Tagged<1>>,
    /// Set k ∂u/∂n + A u = G on a boundary; for heat transfer to surroundings at T, G is A times T
    #[arg(long, value_name = "TAG=A,G", allow_hyphen_values = true, value_parser = tagged::<2>)]
    robin: Vec<Tagged<2>>,
    /// The coefficient k in -∇·(k ∇u) = f, in a material or, without a tag, in all others [default: 1, unless a
    /// material is named]
    #[arg(long, value_name = "[TAG=]K", allow_hyphen_values = true, value_parser = by_material)]
    diffusion: Vec<ByMaterial>,
    /// The source f, in the same way [default: 1, unless a material is named]
    #[arg(long, value_name = "[TAG=]F", allow_hyphen_values = true, value_parser = by_material)]
    source: Vec<ByMaterial>,
}

/// How far fluxes and sources may be from balance, as a share of their total. Straight elements on a curved wall miss
/// its area by about as much.
const IMBALANCE: f64 = 0.02;

const PERIODIC: &str = "the mesh has periodic surfaces, but periodic conditions are not supported; if no flux is meant \
                        there, give every boundary face a condition, or delete the file's $Periodic section";

type Tagged<const LEN: usize> = (String, [f64; LEN]);
type ByMaterial = (Option<String>, f64);

pub fn numbers<const LEN: usize>(text: &str) -> Result<[f64; LEN], String> {
    let number = |word: &str| word.trim().parse().ok().filter(|number: &f64| number.is_finite());
    let all: Option<Vec<f64>> = text.split(',').map(number).collect();
    all.and_then(|all| all.try_into().ok()).ok_or_else(|| match LEN {
        1 => format!("{text:?} is not one finite number, with a point for decimals"),
        _ => format!("{text:?} is not {LEN} finite numbers, with commas between and points for decimals"),
    })
}

fn tagged<const LEN: usize>(text: &str) -> Result<Tagged<LEN>, String> {
    let (tag, values) =
        text.rsplit_once('=').ok_or("give a boundary's name or tag, and then = and the value")?;
    Ok((tag.trim().to_owned(), numbers(values)?))
}

fn by_material(text: &str) -> Result<ByMaterial, String> {
    match text.contains('=') {
        true => tagged(text).map(|(tag, [value])| (Some(tag), value)),
        false => numbers(text).map(|[value]| (None, value)),
    }
}

/// `a u = b`, where `u` has its fixed values.
pub struct System {
    pub a: ElementOperator,
    pub u: Vector,
    pub b: Vector,
}

#[derive(Clone, Copy, PartialEq)]
enum Condition {
    Fixed(f64),
    /// `k ∂u/∂n + alpha u = g`.
    Flux {
        alpha: f64,
        g: f64,
    },
}

/// The conditions on a mesh.
#[derive(Clone)]
struct Walls(Vec<(Boundary, Condition)>);

impl Walls {
    fn on(&self, face: &Face) -> Option<Condition> {
        self.0.iter().find(|(boundary, _)| boundary.contains(face)).map(|&(_, condition)| condition)
    }

    fn fixed(&self, face: &Face) -> Option<f64> {
        if let Some(Condition::Fixed(value)) = self.on(face) { Some(value) } else { None }
    }

    /// `alpha` and `g`.
    fn flux(&self, face: &Face) -> [f64; 2] {
        if let Some(Condition::Flux { alpha, g }) = self.on(face) { [alpha, g] } else { [0.0; 2] }
    }
}

impl Conditions {
    fn has_walls(&self) -> bool {
        self.dirichlet.len() + self.neumann.len() + self.robin.len() > 0
    }

    pub fn check(&self, equation: Equation, load: Load) -> Result<()> {
        let has_operator_terms = self.has_walls() || !self.diffusion.is_empty();
        let cause = if load == Load::Sine && (has_operator_terms || !self.source.is_empty()) {
            "--rhs sine has its own source, coefficient and boundary values"
        } else if equation == Equation::Bp1 && has_operator_terms {
            "--problem bp1 has no diffusion and no boundary conditions"
        } else if self.diffusion.iter().any(|&(_, k)| k <= 0.0) {
            "--diffusion must be positive"
        } else if self.robin.iter().any(|&(_, [alpha, _])| alpha < 0.0) {
            "the first number of --robin must not be negative"
        } else {
            return Ok(());
        };
        Err(Error::InvalidArgument(cause.into()))
    }

    pub fn system(&self, handle: &Handle, problem: &Problem, mesh: &Mesh, load: Load) -> Result<System> {
        let (walls, mut form) = (self.walls(mesh)?, problem.form());
        let source = coefficient(mesh, "--source", &self.source)?;
        if let Some(k) = coefficient(mesh, "--diffusion", &self.diffusion)? {
            form = form.with_diffusion(k);
        }
        if !self.robin.is_empty() {
            let walls = walls.clone();
            form = form.with_robin(move |face, _| walls.flux(face)[0]);
        }
        let space = match self.has_walls() {
            true => Space::new(handle, mesh, problem.degree, |face| walls.fixed(face).is_some())?,
            false => problem.space(handle, mesh)?,
        };
        let mut b =
            source.map_or_else(|| problem.load(&space, load), |f| space.load_from(form.quadrature(), &f))?;
        let (mut a, mut u) = (ElementOperator::new(&space, &form)?, Vector::zeros(handle, b.len())?);
        if load == Load::Sine && problem.equation != Equation::Bp1 {
            a.constrain(&mut u, &mut b, sines)?;
        } else if self.has_walls() {
            space.add_flux(&mut b, |face, _| walls.flux(face)[1])?;
            a.constrain_by_face(&mut u, &mut b, |face, _| walls.fixed(face).unwrap_or_default())?;
        }
        // Only fluxes leave a constant open, and the solver then chooses the solution whose values sum to zero.
        let is_held = |&(_, condition): &(Boundary, Condition)| {
            !matches!(condition, Condition::Flux { alpha: 0.0, .. })
        };
        if self.has_walls() && (handle.ranks() == 1 || !walls.0.iter().any(is_held)) {
            let constants = a.constants()?.filter(|constants| constants.dimension() > 0);
            a.set_null_space(
                constants.map(|constants| constants.with_incompatibility_limit(IMBALANCE)).transpose()?,
            )?;
        }
        Ok(System { a, u, b })
    }

    fn walls(&self, mesh: &Mesh) -> Result<Walls> {
        if !self.has_walls() {
            return Ok(Walls(Vec::new()));
        }
        let fixed = self.dirichlet.iter().map(|(tag, [value])| (tag, Condition::Fixed(*value)));
        let fluxes = self.neumann.iter().map(|&(ref tag, [g])| (tag, Condition::Flux { alpha: 0.0, g }));
        let mixed = self.robin.iter().map(|&(ref tag, [alpha, g])| (tag, Condition::Flux { alpha, g }));
        let (tags, conditions): (Vec<&String>, Vec<Condition>) = fixed.chain(fluxes).chain(mixed).unzip();
        let boundaries: Vec<_> = tags.iter().map(|tag| mesh.boundary_named(tag)).collect::<Result<_>>()?;
        for face in mesh.boundary() {
            let mut own = (0..tags.len()).filter(|&index| boundaries[index].contains(&face));
            let first = match own.next() {
                Some(first) => first,
                None if mesh.is_periodic() => return Err(Error::InvalidArgument(PERIODIC.into())),
                None => continue,
            };
            if let Some(other) = own.find(|&other| conditions[other] != conditions[first]) {
                return Err(Error::InvalidArgument(format!(
                    "the face at {:?} is given two conditions, as {:?} and as {:?}",
                    face.centre, tags[first], tags[other]
                )));
            }
        }
        Ok(Walls(boundaries.into_iter().zip(conditions).collect()))
    }
}

/// Once a material has a value, the others need one too: a forgotten one would silently keep the default.
fn coefficient(mesh: &Mesh, option: &str, values: &[ByMaterial]) -> Result<Option<Coefficient>> {
    let tagged: Vec<_> = values.iter().filter_map(|(tag, value)| Some((tag.as_deref()?, *value))).collect();
    if values.len() > tagged.len() + 1 {
        return Err(Error::InvalidArgument(format!("{option} is given twice without a tag")));
    }
    let otherwise = values.iter().find(|(tag, _)| tag.is_none()).map(|&(_, value)| value);
    if tagged.is_empty() {
        return Ok(otherwise.map(Coefficient::from));
    }
    Coefficient::by_material(mesh, &tagged, otherwise).map(Some).map_err(|error| {
        let advice = matches!(error, Error::InvalidElement { .. }) && otherwise.is_none();
        let advice = if advice { "; a value without a tag serves all other materials" } else { "" };
        Error::InvalidArgument(format!("{option}: {error}{advice}"))
    })
}
