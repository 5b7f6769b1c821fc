//! Builds on which it is easy to give a wrong verdict.

crate::case::cases!("verdicts":
    alias_defined_later, build_reads_a_file, console, failed_cross_build, failures_ignored, last_alias,
    noisy_empty_configuration, program_talks_of_tests, old_reports_touched, quick_after_filter, quick_in_empty_project, target_deleted,
);
