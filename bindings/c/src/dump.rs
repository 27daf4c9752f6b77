//! A system that missed, in files that `solve` replays.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sparsum::{Backend, Csr, Dense, Error, Field, Matrix, Operation};
use sparsum_bindings::Outcome;
use sparsum_io::Stored;

use crate::pointers::Vectors;
use crate::system::{Setting, System};

/// A time loop that misses at every step must not fill the disk.
const MOST_DUMPS: usize = 10;

pub struct Case<'a, T: Field> {
    pub system: &'a System<T>,
    pub setting: &'a Setting,
    pub vectors: &'a Vectors,
    pub b: Vec<T>,
    pub guess: Option<Vec<T>>,
    /// The options.
    pub words: &'a [(String, String)],
    pub outcome: &'a Outcome,
}

/// A file's name, the flag that takes it, and on the first rank its contents.
type File = (&'static str, &'static str, Option<Matrix>);

impl<T: Field + Stored> Case<'_, T> {
    /// All ranks call it, and the first writes under its `folder`. That one tells what has become of the dump.
    pub fn write(&self, folder: Option<&Path>) -> Option<String> {
        static DUMPS: AtomicUsize = AtomicUsize::new(0);
        let number = self.setting.ranks.each(DUMPS.fetch_add(1, Relaxed) + 1)[0];
        let files = (number <= MOST_DUMPS)
            .then(|| self.setting.context.run(usize::MAX, || self.gather()))?;
        let folder = folder?.join(format!("sparsum-{}-{number}", std::process::id()));
        let written = match files {
            Ok(files) if files[0].2.is_none() => return None,
            Ok(files) => self.write_files(&folder, &files).map_err(|error| error.to_string()),
            Err(error) => Err(error.to_string()),
        };
        Some(match written {
            Ok(()) => format!(
                "The system is in {}, where `sh replay.sh` solves it again",
                folder.display()
            ),
            Err(cause) => {
                format!("The system could not be dumped to {}: {cause}", folder.display())
            }
        })
    }

    fn gather(&self) -> Result<Vec<File>, Error> {
        let (ranks, rows, all_rows) = (&self.setting.ranks, self.system.rows, self.system.size[0]);
        let a = ranks.agree(self.system.on_host())?;
        let lengths = ranks.gather(&Vec::from_iter((0..rows).map(|row| a.span(row).len())));
        let whole = lengths.zip(ranks.gather(a.columns())).zip(ranks.gather(a.values())).map(
            |((mut offsets, columns), values)| {
                offsets.insert(0, 0);
                (0..all_rows).for_each(|row| offsets[row + 1] += offsets[row]);
                T::sparse(
                    Csr::new(all_rows, offsets, columns, values)
                        .expect("each rank's rows are sound"),
                )
            },
        );
        fn table<V: Stored>(setting: &Setting, own: &Dense<V>) -> Option<Matrix> {
            let values = setting.ranks.gather(own.values())?;
            Some(V::into_matrix(
                Dense::new(values.len() / own.cols(), own.cols(), values).expect("whole rows"),
            ))
        }
        let side_by_side = |all: &[T]| {
            table(self.setting, &Dense::from_fn(rows, self.vectors.count, |i, j| all[j * rows + i]))
        };
        let mut files = vec![("A.bin", "", whole), ("b.bin", "", side_by_side(&self.b))];
        files.extend(self.guess.as_ref().map(|guess| ("x0.bin", "--x0 ", side_by_side(guess))));
        files.extend(
            self.system
                .near_null_space
                .as_ref()
                .map(|own| ("null.bin", "-N ", table(self.setting, own))),
        );
        files.extend(
            self.setting
                .coordinates
                .as_ref()
                .map(|own| ("coordinates.bin", "-C ", table(self.setting, own))),
        );
        Ok(files)
    }

    fn write_files(&self, folder: &Path, files: &[File]) -> io::Result<()> {
        std::fs::create_dir_all(folder)?;
        let ranks = self.setting.ranks.count();
        let launcher = if ranks > 1 { format!("mpirun -n {ranks} ") } else { String::new() };
        let mut command = format!("{launcher}solve");
        for (name, flag, contents) in files {
            contents
                .iter()
                .try_for_each(|matrix| sparsum::write(&folder.join(name), matrix, None))?;
            command += &format!(" {flag}{name}");
        }
        command += if let Backend::Cuda(_) = self.outcome.backend {
            " --backend cuda"
        } else {
            " --backend cpu"
        };
        command += match self.vectors.operation {
            Operation::Transpose => " --transpose",
            Operation::Adjoint => " --adjoint",
            _ => "",
        };
        let mut parameters = serde_json::Map::new();
        for (key, value) in self.words {
            match &**key {
                "method" => command += &format!(" --method {value}"),
                "block_size" => command += &format!(" -b {value}"),
                "tol" => _ = parameters.insert("solver.tol".into(), (**value).into()),
                "max_iter" => _ = parameters.insert("solver.maxiter".into(), (**value).into()),
                _ if key.contains('.') => _ = parameters.insert(key.clone(), (**value).into()),
                // The others say where to solve.
                _ => {}
            }
        }
        std::fs::write(
            folder.join("parameters.json"),
            format!("{:#}\n", serde_json::Value::from(parameters)),
        )?;
        std::fs::write(folder.join("report.json"), format!("{:#}\n", self.outcome.json()))?;
        std::fs::write(
            folder.join("replay.sh"),
            format!("cd \"$(dirname \"$0\")\" && {command} -P parameters.json \"$@\"\n"),
        )
    }
}
