//! How much memory the host has left for this process: by the system, its control groups and `ulimit`.

use std::fs::read_to_string;
use std::path::Path;

/// Under `ulimit -v`, room for small arrays and for the growth of stacks and heaps.
const UNCOUNTED: u64 = 8 << 20;

pub(super) fn available_host_memory() -> u128 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let in_groups = read_to_string("/proc/self/cgroup")
        .ok()
        .and_then(|groups| left_by_groups(Path::new("/sys/fs/cgroup"), &groups));
    let under_cap = left_by_ulimit().map(|left| left.saturating_sub(UNCOUNTED));
    [in_groups, under_cap].into_iter().flatten().fold(system.available_memory(), u64::min).into()
}

/// The least that any of the process's `groups`, or a group above them, still allows. A container has its limit at
/// the `root`, and Slurm puts a job's above the group of its task.
fn left_by_groups(root: &Path, groups: &str) -> Option<u64> {
    let left = |folder: &Path, limit: &str, taken: &[&str]| {
        let limit: u64 = read_to_string(folder.join(limit)).ok()?.trim().parse().ok()?;
        // A group's own figure of use counts the page cache, which gives way.
        let statistics = read_to_string(folder.join("memory.stat")).unwrap_or_default();
        let lines = statistics
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter(|(name, _)| taken.contains(name));
        Some(limit.saturating_sub(lines.filter_map(|(_, bytes)| bytes.parse::<u64>().ok()).sum()))
    };
    let in_group = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, limit, taken) = match controllers {
            "" => (root.to_owned(), "memory.max", ["anon", "shmem"]),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (root.join("memory"), "memory.limit_in_bytes", ["total_rss", "total_shmem"])
            }
            _ => return None,
        };
        Path::new(group.trim_start_matches('/'))
            .ancestors()
            .filter_map(|group| left(&root.join(group), limit, &taken))
            .min()
    };
    groups.lines().filter_map(in_group).min()
}

/// Whether `ulimit -v` or `ulimit -d` is set, as batch systems and login nodes do.
#[cfg(target_os = "linux")]
pub(super) fn is_capped() -> bool {
    use rustix::process::{Resource, getrlimit};
    [Resource::As, Resource::Data].into_iter().any(|resource| getrlimit(resource).current.is_some())
}

/// What those two still allow.
#[cfg(target_os = "linux")]
pub(super) fn left_by_ulimit() -> Option<u64> {
    use rustix::process::{Resource, getrlimit};
    // The fields of statm count pages.
    let left = |(resource, field)| {
        let limit = getrlimit(resource).current?;
        let pages: u64 = read_to_string("/proc/self/statm").ok()?.split(' ').nth(field)?.parse().ok()?;
        Some(limit.saturating_sub(pages * rustix::param::page_size() as u64))
    };
    [(Resource::As, 0), (Resource::Data, 5)].into_iter().filter_map(left).min()
}

#[cfg(not(target_os = "linux"))]
pub(super) fn is_capped() -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub(super) fn left_by_ulimit() -> Option<u64> {
    None
}

#[cfg(test)]
mod tests {
    use super::left_by_groups;

    #[test]
    fn the_limit_of_a_job_above_the_task_is_seen() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("slurm/job_7/memory.max", "1000\n"),
            ("slurm/job_7/memory.stat", "anon 200\nfile 700\nshmem 50\n"),
            ("slurm/job_7/step_0/memory.max", "max\n"),
            ("memory/slurm/job_7/memory.limit_in_bytes", "600\n"),
            ("memory/slurm/job_7/memory.stat", "rss 1\ntotal_cache 400\ntotal_rss 100\n"),
            ("memory/memory.limit_in_bytes", "9223372036854771712\n"),
        ] {
            let file = root.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap())
                .and_then(|()| std::fs::write(file, text))
                .unwrap();
        }
        assert_eq!(left_by_groups(root.path(), "0::/slurm/job_7/step_0/task_0\n"), Some(750));
        assert_eq!(left_by_groups(root.path(), "5:cpu:/other\n4:memory:/slurm/job_7/step_0\n"), Some(500));
        assert_eq!(left_by_groups(root.path(), "0::/user.slice\n"), None);
    }
}
