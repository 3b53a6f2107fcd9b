//! What a file's name promises about its content.

use std::path::Path;

use super::source::refusal;
use crate::error::Result;

/// Other programs take these for formats that are not written here.
const OTHERS: &[&str] = &[
    "7z", "bmp", "bz2", "cgns", "e", "eps", "exo", "feather", "gif", "h5", "hb", "hdf5", "htm", "html",
    "jpeg", "jpg", "json", "mat", "msh", "nc", "ods", "parquet", "pdf", "petsc", "pickle", "pkl", "png",
    "ps", "pt", "pvd", "pvti", "pvtu", "rb", "rsa", "rua", "svgz", "tar", "tgz", "tif", "tiff", "vti",
    "vtkhdf", "vtm", "vtp", "vtr", "vts", "webp", "xdmf", "xls", "xlsx", "xmf", "xml", "xz", "zip", "zst",
];

/// A format that is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// `.mtx` or `.mm`: Matrix Market.
    MatrixMarket,
    /// `.npy`: a NumPy array, with one axis if it is one column.
    Npy,
    /// `.npz`: an archive with one such array, or with a sparse matrix of SciPy's.
    Npz,
    /// `.csv`: a table with commas, and no header.
    Csv,
    /// `.tsv`: the same with tabs.
    Tsv,
    /// `.vtk`: binary legacy VTK.
    Vtk,
    /// `.vtu`: VTK's XML, with cells of high order.
    Vtu,
    /// `.svg`: a drawing.
    Svg,
}

impl Format {
    /// Those of [`write_columns`](super::write_columns).
    pub const COLUMNS: &'static [Self] = &[Self::MatrixMarket, Self::Npy, Self::Csv, Self::Tsv, Self::Npz];
    /// Those of [`write_matrix`](super::write_matrix).
    pub const MATRICES: &'static [Self] = &[Self::MatrixMarket, Self::Npz];

    /// The one of these formats that the extension asks for, before any `.gz`. A name that asks for none, such as
    /// `x.txt` or `/dev/stdout`, gets the first. One that asks for another is refused.
    pub fn for_name(path: impl AsRef<Path>, choices: &[Self]) -> Result<Self> {
        let path = path.as_ref();
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let extension =
            name.strip_suffix(".gz").unwrap_or(&name).rsplit_once('.').map_or("", |(_, extension)| extension);
        let asks_for = |format: &&Self| format.extensions().contains(&extension);
        let is_known = OTHERS.contains(&extension)
            || Self::COLUMNS.iter().chain(&[Self::Vtk, Self::Vtu, Self::Svg]).any(|format| asks_for(&format));
        choices.iter().find(asks_for).or(choices.first().filter(|_| !is_known)).copied().ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|format| format.extensions()[0]).collect();
            refusal(
                path,
                format!(
                    "this output is not written as .{extension}; its name must end in .{}",
                    names.join(" or .")
                ),
            )
        })
    }

    fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::MatrixMarket => &["mtx", "mm"],
            Self::Npy => &["npy"],
            Self::Npz => &["npz"],
            Self::Csv => &["csv"],
            Self::Tsv => &["tsv"],
            Self::Vtk => &["vtk"],
            Self::Vtu => &["vtu"],
            Self::Svg => &["svg"],
        }
    }
}
