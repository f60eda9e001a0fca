//! Tells from the environment what started this process.
//!
//! Launchers nest, as mpiexec does in a Slurm allocation, and the outer one's variables stay set.
//! So those that can only be innermost are tried first.

use crate::{Error, Rank, Result};

#[derive(Debug, PartialEq)]
pub(super) enum Found {
    Alone,
    Variables { rank: Rank, size: usize, address: String, token: String },
    Cluster(Protocol),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Protocol {
    Pmi1 { descriptor: i32, rank: Rank, size: usize, is_hydra: bool },
    Pmix { is_slurm: bool },
}

/// A launcher's name, a variable that it sets in each rank, that of the size if any, and advice.
const UNREACHABLE: &[(&str, &str, &str, &str)] = &[
    ("mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "keep its PMIX_* variables"),
    ("mpiexec -pmi-port", "PMI_PORT", "PMI_SIZE", "leave that option out"),
    ("mpirun_rsh", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "use mpiexec"),
    ("PALS", "PALS_RANKID", "PMI_SIZE", "use mpiexec --pmi=pmix"),
    ("aprun", "ALPS_APP_PE", "PMI_SIZE", "use srun or mpiexec"),
    ("Flux", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "use flux run -o pmi=simple"),
    ("jsrun", "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", "keep its PMIX_* variables"),
    ("srun", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_TASKS", "use srun --mpi=pmix or --mpi=pmi2"),
    ("a launcher", "PMI_RANK", "PMI_SIZE", "keep its PMI_FD"),
];

/// Slurm numbers the shells of sbatch and salloc from here.
const FIRST_SHELL_STEP: u32 = 0xffff_fff0;

/// An empty variable counts as not set.
pub(super) fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

pub(super) fn find(get: &dyn Fn(&str) -> Option<String>) -> Result<Found> {
    let has = |name| get(name).is_some();
    let is_one = |name| get(name).is_some_and(|size| size == "1");
    // A token alone describes no job: `tagwire bench --listen` takes one too.
    if ["TAGWIRE_RANK", "TAGWIRE_SIZE", "TAGWIRE_ADDRESS"].into_iter().any(has) {
        let needs = "TAGWIRE_RANK, TAGWIRE_SIZE, TAGWIRE_ADDRESS and TAGWIRE_TOKEN";
        let job = Required { get, needs };
        return Ok(match (job.number("TAGWIRE_RANK")?, job.number("TAGWIRE_SIZE")?) {
            (0, 1) => Found::Alone,
            (rank, size) => {
                let (address, token) = (job.text("TAGWIRE_ADDRESS")?, job.text("TAGWIRE_TOKEN")?);
                Found::Variables { rank, size, address, token }
            }
        });
    }
    let is_hydra = has("MPI_LOCALRANKID") && (has("PMI_FD") || has("PMI_PORT"));
    if !is_hydra && has("PMIX_NAMESPACE") && has("PMIX_RANK") {
        let is_slurm = get("PMIX_NAMESPACE").is_some_and(|name| name.starts_with("slurm.pmix."));
        let size = if is_slurm { "SLURM_STEP_NUM_TASKS" } else { "OMPI_COMM_WORLD_SIZE" };
        let protocol = Protocol::Pmix { is_slurm };
        return Ok(if is_one(size) { Found::Alone } else { Found::Cluster(protocol) });
    }
    if has("PMI_FD") {
        let job = Required { get, needs: "PMI_FD, PMI_RANK and PMI_SIZE" };
        let (rank, size) = (job.number("PMI_RANK")?, job.number("PMI_SIZE")?);
        let protocol = Protocol::Pmi1 { descriptor: job.number("PMI_FD")?, rank, size, is_hydra };
        return Ok(if size == 1 { Found::Alone } else { Found::Cluster(protocol) });
    }
    let step = get("SLURM_STEP_ID").and_then(|step| step.parse::<i64>().ok());
    let is_shell = step.is_some_and(|step| step as u32 >= FIRST_SHELL_STEP);
    let mut launchers = UNREACHABLE.iter().filter(|row| !(is_shell && row.0 == "srun"));
    match launchers.find(|row| has(row.1)) {
        Some(&(launcher, sign, size, advice)) if !is_one(size) => Err(Error::Bootstrap(format!(
            "{sign} shows that {launcher} started this process, but it offers neither PMIx nor a \
             PMI descriptor; {advice}, or set TAGWIRE_RANK, TAGWIRE_SIZE, TAGWIRE_ADDRESS and \
             TAGWIRE_TOKEN (TAGWIRE_RANK=0 TAGWIRE_SIZE=1 for a job of one rank)"
        ))),
        _ => Ok(Found::Alone),
    }
}

/// Variables that only make sense together.
struct Required<'a> {
    get: &'a dyn Fn(&str) -> Option<String>,
    needs: &'static str,
}

impl Required<'_> {
    fn text(&self, name: &str) -> Result<String> {
        (self.get)(name).ok_or_else(|| Error::Setting {
            name: name.into(),
            reason: format!("not set; a job needs {}", self.needs),
        })
    }

    fn number<T: std::str::FromStr>(&self, name: &str) -> Result<T> {
        let text = self.text(name)?;
        text.parse().map_err(|_| Error::Setting {
            name: name.into(),
            reason: format!("expected a whole number, got {text:?}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SRUN: &str = "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4";
    const PMIX: &str = "PMIX_NAMESPACE=slurm.pmix.1.0 PMIX_RANK=0";
    const PMI: &str = "PMI_FD=5 PMI_RANK=1 PMI_SIZE=2";

    fn found(parts: &[&str]) -> Result<Found> {
        let pairs =
            || parts.iter().flat_map(|part| part.split(' ')).filter_map(|it| it.split_once('='));
        find(&|name| pairs().find(|pair| pair.0 == name).map(|pair| pair.1.into()))
    }

    #[test]
    fn the_innermost_launcher_wins() {
        assert_eq!(found(&[SRUN, PMIX, PMI, "TAGWIRE_RANK=0 TAGWIRE_SIZE=1"]), Ok(Found::Alone));
        let hydra = Protocol::Pmi1 { descriptor: 5, rank: 1, size: 2, is_hydra: true };
        assert_eq!(found(&[SRUN, PMIX, PMI, "MPI_LOCALRANKID=0"]), Ok(Found::Cluster(hydra)));
        let mpirun = Found::Cluster(Protocol::Pmix { is_slurm: false });
        assert_eq!(found(&[SRUN, PMI, "PMIX_NAMESPACE=7 PMIX_RANK=0"]), Ok(mpirun));
    }

    #[test]
    fn a_shell_in_an_allocation_and_a_single_task_are_alone() {
        for variables in [
            "SLURM_JOB_ID=1 SLURM_NTASKS=4 SLURM_PROCID=0",
            "SLURM_STEP_ID=4294967290 SLURM_STEP_NUM_TASKS=4",
            "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1",
            "FLUX_TASK_RANK=0 FLUX_JOB_SIZE=1",
        ] {
            assert_eq!(found(&[variables]), Ok(Found::Alone), "{variables}");
        }
    }

    #[test]
    fn a_launcher_without_pmi_is_named() {
        for (variables, cause) in [
            (SRUN, "--mpi=pmix"),
            ("ALPS_APP_PE=0", "aprun"),
            ("PALS_RANKID=0 PMI_RANK=0", "PALS"),
            ("FLUX_TASK_RANK=0 FLUX_JOB_SIZE=2", "Flux"),
            ("JSM_NAMESPACE_RANK=1", "jsrun"),
            ("PMI_FD=5 PMI_RANK=0", "PMI_SIZE: not set"),
        ] {
            let message = found(&[variables]).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
