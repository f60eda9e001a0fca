//! `--plot`.

use serde_json::json;

use super::{Folder, RELEASED, assert_has, row, with};

/// The lines of text in a picture, which must be well-formed, opaque, and drawn within its frame.
pub fn text_of(svg: &str) -> String {
    let document = roxmltree::Document::parse(svg).unwrap();
    let root = document.root_element();
    let [width, height] =
        ["width", "height"].map(|name| root.attribute(name).unwrap().parse().unwrap());
    assert_eq!(root.first_element_child().unwrap().attribute("fill"), Some("#FFFFFF"));
    let points = root.descendants().filter_map(|node| node.attribute("points"));
    for point in points.flat_map(str::split_whitespace) {
        let (x, y) = point.split_once(',').unwrap();
        let (x, y): (i32, i32) = (x.parse().unwrap(), y.parse().unwrap());
        assert!((0..width).contains(&x) && (0..height).contains(&y), "{point}");
    }
    let texts = root.descendants().filter(|node| node.has_tag_name("text"));
    texts.map(|node| node.text().unwrap().trim().to_owned() + "\n").collect()
}

fn plot(folder: &Folder, arguments: &str) -> String {
    folder.text(&format!("{arguments} --plot a.svg"));
    text_of(&folder.read("a.svg"))
}

#[test]
fn it_names_the_set_up_the_sizes_and_the_series() {
    let odd = json!({"device": "<rxe&\u{1}>", "software": true});
    let rows = ["latency", "rate"].map(|mode| {
        [0, 8, 4096].map(|size| with(row("put", mode, size, 900.0 + size as f64), odd.clone()))
    });
    assert_has(
        &plot(&Folder::with("a", rows.as_flattened()), "show a"),
        &[
            "verbs on <rxe&\u{fffd}> (software device)\n",
            "; rates with",
            "Latency: median, shaded up to p99\n",
            "\n0 B\n8 B\n4 KiB\n",
            "\nput (one way)\n",
            "\nBandwidth\n",
            "\n1 Gb/s\n",
        ],
    );
}

#[test]
fn one_point_size_0_and_many_series_all_fit() {
    let depths: Vec<_> =
        (1..=40).map(|depth| with(row("put", "rate", 8, 9.0), json!({"depth": depth}))).collect();
    for (rows, expected) in [
        (&[row("put", "latency", 8, 900.0)][..], "whisker up to p99"),
        (&[row("put", "rate", 0, 9.0)], "Messages a second"),
        (&[row("put", "rate", 1, 1e9), row("put", "rate", 1 << 40, 1.0)], "1 TiB"),
        (&depths, "put, depth 40"),
    ] {
        assert_has(&plot(&Folder::with("a", rows), "show a"), &[expected]);
    }
}

#[test]
fn a_comparison_with_the_first_release_plots_means() {
    let folder = Folder::with("new", &[row("put", "latency", 8, 900.0)]);
    folder.write("old", RELEASED);
    let expected = ["Latency: mean\n", "put, old (one way)", "put, new (one way)"];
    assert_has(&plot(&folder, "compare old new"), &expected);
}
