//! With no diagnostics and no reports, recorded console text alone must give each case's cause.

use super::*;

#[test]
fn the_console_alone_explains_the_recorded_cases() {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let build = tests.join("builds/failures");
    let cases: Vec<Value> = serde_json::from_slice(&fs::read(build.join("cases.json")).unwrap()).unwrap();
    let recordings = fs::read_dir(tests.join("fixtures/digest")).unwrap().map(|entry| entry.unwrap().path());
    let recordings: Vec<_> = recordings.filter(|path| path.extension().unwrap() == "txt").collect();
    assert!(!recordings.is_empty());

    for recording in recordings {
        let name = recording.file_stem().unwrap().to_str().unwrap();
        let case = cases.iter().find(|case| case["name"] == name).unwrap();
        let mut digest = Digest::new(&build);
        let console = fs::read_to_string(&recording).unwrap().replace("/build/", &format!("{}/", build.display()));
        console.lines().for_each(|line| digest.line(line));
        digest.end_step(false);
        let summary = digest.summary(Status::Failed, BUDGET);
        // ZIO Test's counts are only in its reports.
        if let Some(expected) = case.get("tests").filter(|_| name != "zio-test-forked") {
            let (passed, failed, _) = counts(&summary).unwrap();
            assert_eq!(&json!({"passed": passed, "failed": failed}), expected, "{name}");
        }
        let Problem { name: title, at, message, .. } = problems(&summary).remove(0);

        if let Some(at) = &at {
            assert!(build.join(at.split(':').next().unwrap()).is_file(), "{name}: {at}");
        }
        let text = format!("{} {} {message}", title.unwrap_or_default(), at.unwrap_or_default());
        for wanted in case["must_contain"].as_array().unwrap() {
            assert!(text.contains(wanted.as_str().unwrap()), "{name}: {wanted} is not in {text}");
        }
    }
}
