//! Bugs are mended one by one on real sbt, and each reply says what changed.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

const BUILD: &str = r#"
ThisBuild / scalaVersion := "2.13.16"
ThisBuild / crossScalaVersions := Seq("2.13.16", "2.12.20")
ThisBuild / libraryDependencies += "org.scalatest" %% "scalatest" % "3.2.19" % Test
ThisBuild / scalacOptions += "-deprecation"
Global / concurrentRestrictions += Tags.limitAll(1)
lazy val core = project
lazy val api = project.dependsOn(core).settings(Test / testListeners ~= (_.filterNot(_.isInstanceOf[JUnitXmlTestsListener])))
"#;
const CART_SUITE: &str = r#"package shop
class CartSuite extends org.scalatest.funsuite.AnyFunSuite {
  test("total")(assert(Cart.total == 1))
  test("tax")(assert(Cart.tax == 1))
  test("fee")(assert(Cart.fee == 1))
}"#;
const ORDER_SUITE: &str = r#"package api
class OrderSuite extends org.scalatest.funsuite.AnyFunSuite {
  test("order")(assert(shop.Cart.tax + 1 == 2))
  test("prints")(println("[info] Passed: Total 70, Failed 0, Errors 0, Passed 70"))
}"#;
const OLD: &str = "package shop\nobject Old { @deprecated(\"no\", \"1\") def a = 1\n def b = a }";
const MANY_SUITE: &str = r#"package shop
class ManySuite extends org.scalatest.funsuite.AnyFunSuite {
  for (a <- 'a' to 'j'; b <- 'a' to 'j') test(s"row $a$b")(fail(s"wrong $a$b"))
}"#;

#[test]
fn each_reply_says_what_changed_and_every_failure_can_be_read() {
    let build = real_build("progress", &[]);
    set_version(&build, "1.13.0");
    build.write("build.sbt", BUILD);
    build.write("core/src/main/scala/Old.scala", OLD);
    build.write("core/src/test/scala/CartSuite.scala", CART_SUITE);
    build.write("api/src/test/scala/OrderSuite.scala", ORDER_SUITE);
    let served = Served::new(build);
    let cart = |[total, tax, fee]: [&str; 3]| {
        let source = format!(
            "package shop\nobject Cart {{\n def total: Int = {total}\n def tax: Int = {tax}\n def fee: Int = {fee}\n}}"
        );
        served.build.write("core/src/main/scala/Cart.scala", source);
    };
    let mut client = served.client();
    let mut call = |command: &str| client.sbt(command);

    cart(["2", "3", "1"]);
    let first = call("test");
    assert_eq!(first["tests"], json!({"passed": 2, "failed": 3, "skipped": 0}), "{first:#}");
    assert_eq!((progress(&first), &first["rerun"]), (None, &json!("testOnly api.OrderSuite shop.CartSuite")));
    assert_eq!(names(&first), ["api.OrderSuite", "CartSuite: total", "CartSuite: tax", "warning"]);
    assert_eq!(first["problems"][1]["source"], r#"test("total")(assert(Cart.total == 1))"#);

    cart(["1", "3", "4"]);
    served.build.write("core/src/test/scala/CartSuite.scala", format!("\n\n{CART_SUITE}"));
    let second = call(first["rerun"].as_str().unwrap());
    assert_eq!((progress(&second), &second["old_warnings"]), (Some([1, 1, 1]), &json!(1)), "{second:#}");
    assert_eq!(names(&second), ["CartSuite: fee", "api.OrderSuite", "CartSuite: tax"]);
    assert_eq!((&second["problems"][0]["new"], second["problems"][1].get("new")), (&json!(true), None));

    assert_eq!(progress(&call("++2.12.20; core/test")), None);
    assert_eq!(progress(&call("++2.13.16; core/testOnly *CartSuite -- -z fee")), Some([0, 0, 1]));

    cart(["one", "two", "1"]);
    let broken = call("compile");
    assert_eq!((problems(&broken).len(), progress(&broken), broken.get("rerun")), (2, None, None), "{broken:#}");
    cart(["1", "1", "1"]);
    let mended = call("test");
    assert_eq!((progress(&mended), mended.get("rerun")), (Some([2, 0, 0]), None), "{mended:#}");

    served.build.write("core/src/test/scala/ManySuite.scala", MANY_SUITE);
    let many = client.sbt("core/test");
    assert_eq!(many["failed_by_suite"], json!({"shop.ManySuite": 100}));
    assert!(many.to_string().len() <= 8000);
    let all = all_problems(&mut client, &many);
    let distinct: BTreeSet<_> = all.iter().map(|problem| problem["name"].to_string()).collect();
    assert_eq!((all.len(), distinct.len()), (100, 100));
    for (tool, arguments) in [("sbt_output", json!({"grep_pattern": "wrong"})), ("sbt_cancel", json!({}))] {
        let again = client.call(tool, arguments);
        assert_eq!((&again["status"], again.get("problems"), again.get("rerun")), (&many["status"], None, None));
    }
    assert_eq!(client.call("sbt_output", json!({}))["problems"], many["problems"]);
}

/// Fixed, new and still failing.
fn progress(result: &Value) -> Option<[u64; 3]> {
    let progress = result.get("progress")?;
    Some(["fixed", "new", "still_failing"].map(|count| progress[count].as_u64().unwrap()))
}

fn names(result: &Value) -> Vec<&str> {
    problems(result).iter().map(|problem| problem.get("name").unwrap_or(&problem["kind"]).as_str().unwrap()).collect()
}
