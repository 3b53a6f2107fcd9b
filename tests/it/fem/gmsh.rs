//! Meshes that Gmsh has written of `tests/meshes/ring.geo`, and damaged ones.

use std::f64::consts::PI;
use std::io::Read;
use std::path::PathBuf;

use approx::assert_relative_eq;
use cudirect::fem::{Coefficient, ElementOperator, Face, Form, Mesh, Space};
use cudirect::{Error, Handle, Result, Vector};
use proptest::prelude::*;

use super::{solve, zeros};

in_f64!(errors_fall_as_the_geometry_allows_with_each_condition, materials_in_series_add_their_resistances);

pub fn path(name: &str) -> PathBuf {
    PathBuf::from(format!("{}/tests/meshes/{name}.msh.gz", env!("CARGO_MANIFEST_DIR")))
}

pub fn ring(name: &str) -> Mesh {
    Mesh::read(path(name)).unwrap()
}

pub fn bytes(name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(std::fs::File::open(path(name)).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}

fn read(bytes: &[u8]) -> Result<Mesh> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Mesh::read(&file)
}

fn volume(mesh: &Mesh) -> f64 {
    let space = Space::new(&Handle::cpu(), mesh, 6, |_| false).unwrap();
    space.l2_norm::<f64>(&space.interpolate(|_| 1.0).unwrap()).unwrap().powi(2)
}

/// One cube with a named floor.
const CUBE: &str = "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$PhysicalNames\n1\n2 7 \"the floor\"\n$EndPhysicalNames\n\
    $Nodes\n8\n11 0 0 0\n12 2 0 0\n13 2 1 0\n14 0 1 0\n15 0 0 1\n16 2 0 1\n17 2 1 1\n18 0 1 1\n$EndNodes\n\
    $Elements\n2\n40 3 2 7 1 11 12 13 14\n41 5 2 1 1 11 12 13 14 15 16 17 18\n$EndElements\n";

#[test]
fn every_form_of_the_file_gives_the_same_mesh() {
    let expected = volume(&ring("order2-4"));
    for name in [
        "order2-4", "binary41", "text22", "binary22", "parametric41", "parametric22", "partitioned41",
        "all41", "incomplete2",
    ] {
        let mesh = ring(name);
        assert_eq!((mesh.elements().len(), mesh.vertices().len()), (16, 50), "{name}");
        assert_relative_eq!(volume(&mesh), expected, max_relative = 1e-12);
        assert_eq!(mesh.boundary_names(), ["inner", "outer", "round walls", "interface", "5"], "{name}");
        assert_eq!(mesh.material_names(), ["core", "shell", "all"], "{name}");
        let faces = |name| {
            let boundary = mesh.boundary_named(name).unwrap();
            Vec::from_iter(mesh.boundary().filter(|face| boundary.contains(face)))
        };
        assert_eq!(["inner", "2", "round walls", "5"].map(|name| faces(name).len()), [4, 4, 8, 16], "{name}");
        assert!(faces("inner").iter().all(|face| face.centre[0].hypot(face.centre[1]) < 1.0));
        assert_eq!(["core", "2", "all"].map(|name| mesh.material_named(name).unwrap().len()), [8, 8, 16]);
        assert!(
            assert_error!(mesh.boundary_named("interface"), Error::InvalidArgument(_))
                .contains("4 of its faces")
        );
        assert!(
            assert_error!(mesh.boundary_named("rim"), Error::InvalidArgument(_))
                .contains("\"outer\" (tag 2)")
        );
    }
}

#[test]
fn curved_elements_have_the_volume_of_the_ring_also_when_moved() {
    for (name, error) in [("order2-4", 1e-4), ("order3-4", 2e-5), ("incomplete3", 2e-5), ("order6-2", 1e-8)] {
        assert_relative_eq!(volume(&ring(name)), 0.75 * PI, max_relative = error);
        let doubled = ring(name).moved(|point| point.map(|x| 2.0 * x)).unwrap();
        assert_relative_eq!(volume(&doubled), 6.0 * PI, max_relative = error);
        let stretched = ring(name).curved(|[x, y, z]| [x, y, z + z * z]);
        assert_relative_eq!(volume(&stretched), 1.5 * PI, max_relative = error);
    }
}

/// The boundary values are those of the true cylinders, so the error is that of the elements' shapes.
fn errors_fall_as_the_geometry_allows_with_each_condition(handle: &Handle) {
    let exact = |[x, y, _]: [f64; 3]| 1.0 + x.hypot(y).ln();
    let at_outer = exact([2.0, 0.0, 0.0]);
    for (order, expected) in [(1, 2.0), (2, 4.0), (3, 4.0)] {
        for alpha in [None, Some(0.0), Some(3.0)] {
            let [coarse, fine] = [4, 8].map(|n| {
                let mesh = ring(&format!("order{order}-{n}"));
                let [inner, outer] = ["inner", "outer"].map(|name| mesh.boundary_named(name).unwrap());
                let is_fixed =
                    |face: &Face| inner.contains(face) || (alpha.is_none() && outer.contains(face));
                let space = Space::new(handle, &mesh, 5, is_fixed).unwrap();
                let alpha = alpha.unwrap_or(0.0);
                let on_outer = move |face: &Face| f64::from(outer.contains(face));
                let (mut u, mut b) = (zeros(&space), zeros(&space));
                space.add_flux(&mut b, |face, _| on_outer(face) * (0.5 + alpha * at_outer)).unwrap();
                let form = Form::laplace().with_robin(move |face, _| alpha * on_outer(face));
                let a = ElementOperator::new(&space, &form).unwrap();
                a.constrain_by_face(
                    &mut u,
                    &mut b,
                    |face, _| if inner.contains(face) { 1.0 } else { at_outer },
                )
                .unwrap();
                solve(&a, &mut u, &b, 1e-11);
                space.l2_error(&u, exact).unwrap()
            });
            let found = (coarse / fine).log2();
            assert!(
                (found - expected).abs() < 0.3,
                "order {found} for shapes of order {order} and {alpha:?}"
            );
        }
    }
}

fn materials_in_series_add_their_resistances(handle: &Handle) {
    let mesh = ring("order6-2");
    let walls = mesh.boundary_named("round walls").unwrap();
    let space = Space::new(handle, &mesh, 7, |face| walls.contains(face)).unwrap();
    let k = Coefficient::by_material(&mesh, &[("core", 1e4), ("shell", 2.0)], None).unwrap();
    let a = ElementOperator::new(&space, &Form::laplace().with_diffusion(k)).unwrap();
    let resistance = |r: f64| r.min(1.5).ln() / 1e4 + (r.max(1.5) / 1.5).ln() / 2.0;
    let exact = |[x, y, _]: [f64; 3]| resistance(x.hypot(y)) / resistance(2.0);
    let (mut u, mut b): (Vector, _) = (zeros(&space), zeros(&space));
    a.constrain(&mut u, &mut b, |point| exact(point).round()).unwrap();
    assert!(solve(&a, &mut u, &b, 1e-11).steps < 20);
    assert!(space.l2_error(&u, exact).unwrap() < 1e-6);

    let refusal =
        |values| assert_error!(Coefficient::by_material(&mesh, values, None), Error::InvalidElement { .. });
    assert!(refusal(&[("core", 1.0)]).contains("\"shell\", which is given no value"));
    assert!(refusal(&[("core", 1.0), ("all", 2.0)]).contains("in both"));
}

#[test]
fn a_mirrored_file_is_as_good() {
    let text = String::from_utf8(bytes("text22")).unwrap();
    let mirror = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [tag, x, y, z] if z.parse::<f64>().is_ok() => {
            format!("{tag} {} {y} {z}\n", -x.parse::<f64>().unwrap())
        }
        _ => format!("{line}\n"),
    };
    let mesh = read(String::from_iter(text.lines().map(mirror)).as_bytes()).unwrap();
    assert!(mesh.vertices().iter().all(|vertex| vertex[0] <= 0.0));
    assert_relative_eq!(volume(&mesh), volume(&ring("text22")), max_relative = 1e-13);
    let inner = mesh.boundary_named("inner").unwrap();
    assert_eq!(mesh.boundary().filter(|face| inner.contains(face)).count(), 4);
}

#[test]
fn text_may_be_saved_as_editors_do() {
    let utf16 = Vec::from_iter([0xfeff].into_iter().chain(CUBE.encode_utf16()).flat_map(u16::to_le_bytes));
    let texts = [
        CUBE.replace('\n', "\r\n"),
        CUBE.replace('\n', "\r"),
        format!("\u{feff}\n{}", CUBE.replace('\n', " \t\n\n").trim_end()),
        format!("$Comments\nby $hand\n$EndComments\n{CUBE}$NodeData\n1\n\"u\"\n$EndNodeData\n"),
        CUBE.replace("12 2 0 0", "12 0.2D+01 -0.0 +0e0"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let mesh = read(&bytes).unwrap();
        assert_relative_eq!(volume(&mesh), 2.0, max_relative = 1e-13);
        let floor = mesh.boundary_named("the floor").unwrap();
        assert!(mesh.boundary().all(|face| floor.contains(&face) == (face.centre[2] == 0.0)));
    }
}

#[test]
fn faults_are_named_in_the_terms_of_the_file() {
    let hexahedron = "41 5 2 1 1 11 12 13 14 15 16 17 18";
    for (old, new, words) in [
        (hexahedron, "41 4 2 1 1 11 12 13 15", "line 22: element 41 is a tetrahedron (type 4)"),
        (hexahedron, "41 6 2 1 1 11 12 13 15 16 17", "element 41 is a prism (type 6)"),
        (hexahedron, "41 7 2 1 1 11 12 13 14 15", "element 41 is a pyramid (type 7)"),
        (hexahedron, "41 1 2 1 1 11 12", "no hexahedra"),
        (hexahedron, "41 5 2 1 1 12 11 13 14 15 16 17 18", "element 41 is inverted or flat at vertex 12"),
        ("17 18\n", "17 19\n", "element 41 names node 19"),
        ("17 18\n", "17 17\n", "element 41 names vertex 17 twice"),
        ("18 0 1 1", "17 0 1 1", "node 17 has two positions"),
        ("18 0 1 1", "18 0 nan 1", "line 17: a coordinate is NaN"),
        ("18 0 1 1", "18 0 1,0 1", "line 17: \"1,0\" stands where a coordinate should"),
        ("$Nodes\n8", "$Nodes\n7", "where $EndNodes should"),
        ("$Nodes\n8", "$Nodes\n2000000000", "which the file is too short for"),
        ("$Nodes\n8", "$Nodes\n99999999999", "at most 2147483646"),
        ("18\n$EndElements\n", "", "the file ends before a node's tag"),
        ("2.2 0 8", "4 0 8", "-format msh41"),
        ("$MeshFormat", "Point(1)", "no mesh of Gmsh's"),
    ] {
        let message = read(CUBE.replacen(old, new, 1).as_bytes()).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    let as_text =
        bytes("binary41").into_iter().flat_map(|byte| [b'\r', byte].into_iter().skip((byte != b'\n').into()));
    assert!(read(&Vec::from_iter(as_text)).unwrap_err().to_string().contains("copied as text"));
    assert!(Mesh::read("/dev/zero").unwrap_err().to_string().contains("no mesh of Gmsh's"));
}

const FUZZED: &[&str] = &["order1-4", "binary41", "text22", "binary22", "parametric22", "partitioned41"];

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_is_refused_or_is_a_sound_mesh(
        name in prop::sample::select(FUZZED),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..5, any::<u8>()), 1..4),
    ) {
        let mut bytes = bytes(name);
        for (place, kind, byte) in edits {
            let place = place.index(bytes.len());
            match kind {
                0 => bytes[place] = byte,
                1 => bytes[place] = b"0123456789 -\n$"[usize::from(byte) % 14],
                2 => drop(bytes.splice(place..place, vec![b'9'; usize::from(byte) % 20])),
                3 => drop(bytes.drain(place + 1..bytes.len().min(place + 1 + usize::from(byte)))),
                _ => bytes[place..].iter_mut().take(usize::from(byte) % 9).for_each(|byte| *byte = 0xff),
            }
        }
        match read(&bytes).and_then(|mesh| Space::new(&Handle::cpu(), &mesh, 2, |_| true)) {
            Ok(space) => prop_assert!(space.positions().unwrap().as_flattened().iter().all(|x| x.is_finite())),
            Err(error) => prop_assert!(error.to_string().len() < 600, "{error}"),
        }
    }
}
