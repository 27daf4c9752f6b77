//! The kernel files, and the variants in which each is compiled.

use sparsum_backend::{self as seam, incidence};
use sparsum_direct as direct;
use sparsum_matrix::{LANES, Scalar};

use super::grid::BLOCK;

/// The scalar that a file is compiled for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Variant {
    Single,
    Double,
    Complex,
    /// Only for factors.
    ComplexSingle,
}

impl Variant {
    pub fn of<T: Scalar>() -> Self {
        match size_of::<T>() {
            4 => Self::Single,
            8 if T::IS_COMPLEX => Self::ComplexSingle,
            8 => Self::Double,
            _ => Self::Complex,
        }
    }
}

macro_rules! files {
    ($($name:ident = $file:literal),*) => {
        /// A kernel file.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum File { $($name),* }

        const FILES: &[File] = &[$(File::$name),*];

        impl File {
            fn name_and_text(self) -> (&'static str, &'static str) {
                match self { $(Self::$name => ($file, include_str!(concat!("../../kernels/", $file)))),* }
            }
        }
    };
}

files!(
    FrontPivots = "front_pivots.cu",
    FrontProducts = "front_products.cu",
    FrontSolve = "front_solve.cu",
    Operator = "operator.cu",
    Product = "product.cu",
    BlockProduct = "block_product.cu",
    Incomplete = "incomplete.cu",
    Interpolate = "interpolate.cu",
    Stars = "stars.cu",
    Incidence = "incidence.cu",
    Vector = "vector.cu",
    Rows = "rows.cu",
    Coarsen = "coarsen.cu",
    Subsets = "subsets.cu",
    Merge = "merge.cu",
    Transpose = "transpose.cu",
    Inverse = "inverse.cu",
    Scan = "scan.cu",
    Rowwise = "rowwise.cu",
    Borders = "borders.cu",
    Indices = "indices.cu",
    Dense = "dense.cu",
    Probe = "probe.cu",
    Wmma = "wmma.cu"
);

impl File {
    fn has_fronts(self) -> bool {
        matches!(self, Self::FrontPivots | Self::FrontProducts | Self::FrontSolve)
    }
}

/// One file for one scalar: what is compiled, cached and loaded as a whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Unit(pub File, pub Variant);

impl Unit {
    /// The units of ranks, borrowed matrices, dense work and checks, which a sparse solve may never need.
    pub const ON_DEMAND: [Self; 8] = [
        Self(File::Borders, Variant::Single),
        Self(File::Borders, Variant::Double),
        Self(File::Borders, Variant::Complex),
        Self(File::Indices, Variant::Double),
        Self(File::Dense, Variant::Double),
        Self(File::Dense, Variant::Complex),
        Self(File::Probe, Variant::Double),
        Self(File::Wmma, Variant::Double),
    ];

    /// Those for factors in single precision, which few cards and matrices call for.
    #[cfg(test)]
    pub fn of_single_factors() -> Vec<Self> {
        let files = FILES.iter().filter(|file| file.has_fronts());
        files
            .flat_map(|&file| [Self(file, Variant::Single), Self(file, Variant::ComplexSingle)])
            .chain([Self(File::Transpose, Variant::Single)])
            .collect()
    }

    /// The units that real sparse systems need, or those that complex ones need besides.
    pub fn all(complex: bool) -> Vec<Self> {
        let variants = |file: File| match (file, complex) {
            _ if Self::ON_DEMAND.iter().any(|unit| unit.0 == file) => &[][..],
            (File::Scan, true) => &[],
            (_, true) => &[Variant::Complex],
            (File::Vector | File::Operator, false) => &[Variant::Double, Variant::Single],
            (_, false) => &[Variant::Double],
        };
        FILES
            .iter()
            .flat_map(|&file| variants(file).iter().map(move |&variant| Self(file, variant)))
            .collect()
    }

    pub fn name(self) -> &'static str {
        self.0.name_and_text().0
    }

    /// The whole text to compile.
    pub fn source(self) -> String {
        let (scalar, wide, other) = match self.1 {
            Variant::Single => ("float", "double", "double"),
            Variant::Double => ("double", "double", "float"),
            Variant::Complex | Variant::ComplexSingle => ("Complex", "Complex", "Complex"),
        };
        let real = |value: f64| format!("{value:e}");
        let definitions = [
            ("T", scalar.into()),
            ("Wide", wide.into()),
            ("Other", other.into()),
            ("IS_COMPLEX", u8::from(scalar == "Complex").to_string()),
            (
                "IS_SINGLE",
                u8::from(matches!(self.1, Variant::Single | Variant::ComplexSingle)).to_string(),
            ),
            ("LANES", LANES.to_string()),
            ("NULL_PIVOT", real(direct::NULL_PIVOT)),
            ("NULL_LINE", real(direct::NULL_LINE)),
            ("REPLACEMENT", real(direct::REPLACEMENT)),
            ("HARMLESS_CHANGE", real(direct::HARMLESS_CHANGE)),
            ("BLOCK", BLOCK.to_string()),
            ("DEPENDS", seam::DEPENDS.to_string()),
            ("MUTUAL", seam::MUTUAL.to_string()),
            ("NO_LABEL", format!("{}u", seam::NO_LABEL)),
            ("DECOUPLED", real(seam::DECOUPLED)),
            ("WEAK_DIAGONAL", real(seam::WEAK_DIAGONAL)),
            ("ROUNDING", real(seam::ROUNDING)),
            ("ZERO_SUM", real(seam::ZERO_SUM)),
            ("CANCELLATION", real(seam::CANCELLATION)),
            ("SMALLEST_PIVOT", real(seam::SMALLEST_PIVOT)),
            ("DEPENDENT_CANDIDATE", real(seam::DEPENDENT_CANDIDATE)),
            ("TIGHTLY_CLOSED", format!("{:e}f", incidence::TIGHTLY_CLOSED)),
            ("LOOSENING", real(incidence::LOOSENING)),
            ("FEWEST_EDGES", incidence::STAR_SIZES[0].to_string()),
            ("MOST_EDGES", incidence::STAR_SIZES[1].to_string()),
            ("MOST_TRIES", incidence::MOST_TRIES.to_string()),
            ("SOFT_TWIN", real(incidence::SOFT_TWIN)),
            ("MOST_FACES", incidence::MOST_FACES.to_string()),
            ("CELL_SPREAD", real(incidence::CELL_SPREAD)),
        ];
        let header = definitions.map(|(name, value)| format!("#define {name} {value}\n")).concat();
        let ((name, text), common) =
            (self.0.name_and_text(), include_str!("../../kernels/common.cuh"));
        let fronts = if self.0.has_fronts() {
            concat!("#line 1 \"front.cuh\"\n", include_str!("../../kernels/front.cuh"))
        } else {
            ""
        };
        format!("{header}#line 1 \"common.cuh\"\n{common}{fronts}#line 1 \"{name}\"\n{text}")
    }
}
