//! What a job's launcher tells a process through its environment.

/// A process's place in its job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    /// Counted from the first rank of `node`, which is 0 under all launchers but one.
    rank: u64,
    node: u64,
    pub(crate) size: Option<u64>,
    pub(crate) job_id: Option<String>,
}

impl Place {
    /// Its label `rank`: `3`, or `1.3` for the fourth on the second node.
    pub(crate) fn rank(&self) -> String {
        match self.node {
            0 => self.rank.to_string(),
            node => format!("{node}.{}", self.rank),
        }
    }

    /// Launchers nest and their variables are inherited, so the innermost must tell. MPI starts
    /// inside Slurm, and torchrun inside either, unless its variables came from further out.
    pub(crate) fn read(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let text = |name: &str| Some(variable(name)?.trim().to_owned()).filter(|id| !id.is_empty());
        let number = |name: &str| text(name)?.parse::<u64>().ok();
        let place = |rank, size, ids: &[&str]| {
            Some(Self {
                rank: number(rank)?,
                node: 0,
                size: number(size),
                job_id: ids.iter().find_map(|id| text(id)),
            })
        };

        let slurm = number("SLURM_PROCID").map(|rank| {
            // A batch script is task 0 of no step, and may run a single process.
            let step = text("SLURM_STEP_ID");
            let tasks = number("SLURM_NTASKS").filter(|_| rank > 0 || step.is_some());
            let job_id = text("SLURM_JOB_ID").zip(step);
            Self {
                rank,
                node: 0,
                size: number("SLURM_STEP_NUM_TASKS").or(tasks),
                job_id: job_id.map(|(job, step)| format!("{job}.{step}")),
            }
        });
        let ids = ["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"];
        let mpi = place("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", &ids)
            .or_else(|| place("PMI_RANK", "PMI_SIZE", &["PMI_KVSNAME", "PMI_JOBID"]))
            .or_else(|| {
                let size = "SLURM_STEP_NUM_TASKS";
                place("PMIX_RANK", size, &["PMIX_NAMESPACE"])
            });

        // Alone, a name as plain as `RANK` may mean anything.
        let torch = place("RANK", "WORLD_SIZE", &["TORCHELASTIC_RUN_ID"]);
        let torch = torch.or_else(|| {
            // Lightning's own launcher gives no rank, nor how many ranks a node has.
            let place = place("LOCAL_RANK", "WORLD_SIZE", &[])?;
            let node = number("NODE_RANK").unwrap_or(0);
            Some(Self { node, ..place })
        });
        let Some(mut torch) = torch.filter(|torch| torch.size.is_some()) else {
            return mpi.or(slurm);
        };
        let by_torchrun = torch.job_id.is_some();
        torch.job_id.take_if(|id| id == "none");
        let spawned = by_torchrun || mpi.is_none() || number("LOCAL_RANK").is_some();
        let outer = mpi.or(slurm);
        let inside = match outer.as_ref().and_then(|outer| outer.size) {
            Some(1) => true,
            // Too few ranks to tell the outer launcher's processes apart.
            size if torch.size < size => false,
            size if torch.size == size => by_torchrun,
            _ => spawned,
        };
        if inside { Some(torch) } else { outer }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rank, the size and the id, as `3/4 id`.
    fn read(variables: &[&str]) -> String {
        let pairs = variables.iter().flat_map(|set| set.split(' '));
        let place = Place::read(|name| {
            let value = |pair: &str| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned());
            pairs.clone().find_map(value)
        });
        place.map_or_else(String::new, |place| {
            let size = place.size.map_or("?".to_owned(), |size| size.to_string());
            format!(
                "{}/{size} {}",
                place.rank(),
                place.job_id.unwrap_or_default()
            )
        })
    }

    const BATCH: &str = "SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_JOB_ID=77";
    const SRUN: &str = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_JOB_ID=77 SLURM_STEP_ID=5";
    const MPIRUN: &str = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 PMIX_NAMESPACE=9";

    #[test]
    fn the_innermost_launcher_gives_the_rank_the_size_and_the_id() {
        let torchrun = "RANK=4 WORLD_SIZE=8 LOCAL_RANK=0 TORCHELASTIC_RUN_ID=none";
        for (variables, place) in [
            (&[][..], ""),
            (&["RANK=4"], ""),
            (&["LOCAL_RANK=3 NODE_RANK=0 WORLD_SIZE=4"], "3/4 "),
            (&["LOCAL_RANK=1 NODE_RANK=2 WORLD_SIZE=6"], "2.1/6 "),
            (&["LOCAL_RANK=1"], ""),
            (&[BATCH], "0/? "),
            (&[SRUN], "1/2 77.5"),
            (&[SRUN, "PMI_RANK=2 PMI_SIZE=3"], "2/3 "),
            (&[SRUN, "PMI_RANK=first"], "1/2 77.5"),
            (&[SRUN, "PMIX_RANK=1 PMIX_NAMESPACE=n"], "1/2 n"),
            (&[BATCH, MPIRUN], "1/2 9"),
            (&[BATCH, "RANK=1 WORLD_SIZE=2"], "1/2 "),
            (&[SRUN, "RANK=4 WORLD_SIZE=8"], "4/8 "),
            (&[MPIRUN, torchrun], "4/8 "),
            (
                &[MPIRUN, "RANK=0 WORLD_SIZE=2 TORCHELASTIC_RUN_ID=a"],
                "0/2 a",
            ),
        ] {
            assert_eq!(read(variables), place, "{variables:?}");
        }
    }

    #[test]
    fn an_inherited_rank_does_not_give_several_processes_one_name() {
        for inherited in [
            "RANK=0 WORLD_SIZE=1 LOCAL_RANK=0 TORCHELASTIC_RUN_ID=none",
            "RANK=0 WORLD_SIZE=2",
            "RANK=0 WORLD_SIZE=2 LOCAL_RANK=0",
        ] {
            assert_eq!(read(&[inherited, MPIRUN]), "1/2 9");
            assert_eq!(read(&[inherited, SRUN]), "1/2 77.5");
        }
        assert_eq!(read(&["RANK=0 WORLD_SIZE=16", MPIRUN]), "1/2 9");
    }
}
