//! Points in text, as people and programs write them.

use serde_json::{Value, json};
use tweedie_data::{Cache, Dataset, DatasetSpec, load};

fn read(text: impl AsRef<[u8]>, settings: Value) -> Result<Dataset, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("points.csv");
    std::fs::write(&path, text).unwrap();
    let spec = DatasetSpec { path: Some(path), ..serde_json::from_value(settings).unwrap() };
    load(&spec, folder.path(), &Cache::new(folder.path().join("cache")))
        .map_err(|error| error.to_string())
}

#[track_caller]
fn assert_is(text: impl AsRef<[u8]>, settings: Value, width: usize, values: &[f32]) {
    let shown = String::from_utf8_lossy(text.as_ref()).into_owned();
    let points =
        read(text, settings).unwrap_or_else(|error| panic!("{shown:?}: {error}")).to_array();
    assert_eq!((points.ncols(), points.as_slice().unwrap()), (width, values), "{shown:?}");
}

#[test]
fn every_usual_way_to_write_a_table_gives_the_same_points() {
    let expected = [1.5, -2.0, 0.25, 4.0, 3.0, 0.5];
    for text in [
        "1.5,-2\n0.25,4\n3,0.5",
        "x, y\r\n1.5, -2\r\n0.25, 4\r\n3, 0.5\r\n\r\n",
        "\u{feff}sep=;\nx;y\n1,5;-2\n0,25;4\n;\n3;0,5\n;\n",
        "Run 3\nfirst\tsecond value\n1,5\t\u{2212}2\n0,25\t4\n3\t5e-1\n",
        "  1.5   -2  # a note\n  0.25\t 4\n% another\n  3   .5\n",
        "1,5 -2\n0,25 4\n3 0,5\n",
        "\"x\",\"y\"\n\"1,5\",\"-2\"\n\"0,25\",\"4\"\n\"3\",\"0,5\"\n",
        "My points,,\n,,\nx,y,\n1.5,-2,\n0.25,4,\n3,0.5,\n",
        "Measured on 2024-05-01 at 12:00\n1.5,-2\n0.25,4\n3,0.5\n",
        ",x,y\n7,1.5,-2\n2,0.25,4\n5,3,0.5\n",
        ",0,1\n0,1.5,-2\n1,0.25,4\n2,3,0.5\n",
        ",0,1\na,1.5,-2\nb,0.25,4\nc,3,0.5\n",
        ",Unnamed: 0,x,y\n0,0,1.5,-2\n1,1,0.25,4\n2,2,3,0.5\n",
        ",x,y\nsample,,\n0,1.5,-2\n1,0.25,4\n2,3,0.5\n",
        "x,y,label\n1.5,-2,0,\n0.25,4,1,\n3,0.5,1,\n",
        "# x,y,label\n1.5,-2,0\n0.25,4,1\n3,0.5,1.00\n",
        "# a target\n1.5 -2\n0.25 4\n3 0.5\n",
        "#,x,y\n5,1.5,-2\n7,0.25,4\n8,3,0.5\n",
        "x,y,label\nm,m,-\n1.5,-2,a\n0.25,4,b\n3,0.5,None\n",
        "0,1,label\n1.5,-2,a\n0.25,4,b\n3,0.5,a\n",
        "ID,x,y\n10,1.5,-2\n11,0.25,4\n12,3,0.5\n",
        "\"x\" \"y\"\n\"1\" 1.5 -2\n\"2\" 0.25 4\n\"3\" 3 0.5\n",
        ",x,y\n,1.5,-2\n,0.25,4\n,3,0.5\n",
        "\"2019\",\"2020\"\n1.5,-2\n0.25,4\n3,0.5\n",
        "x,y,Label\n1.5,-2,cat\n0.25,4,dog\n3,0.5,cat\n",
    ] {
        assert_is(text, json!({}), 2, &expected);
    }
    assert_is("1.250,5;7,25\n", json!({}), 2, &[1250.5, 7.25]);
    let utf16 = "\u{feff}x\ty\r\n1.5\t-2\r\n0.25\t4\r\n3\t0.5\r\n".encode_utf16();
    assert_is(Vec::from_iter(utf16.flat_map(u16::to_le_bytes)), json!({}), 2, &expected);
    assert_is(b"H\xf6he;Gr\xf6\xdfe\n1,5;-2\n0,25;4\n3;0,5\n", json!({}), 2, &expected);
}

#[test]
fn one_column_is_told_from_two_by_its_heading_or_its_digits() {
    assert_is("1,5\n2,25\n", json!({}), 2, &[1.0, 5.0, 2.0, 25.0]);
    assert_is("1,5\n2,25\n", json!({"decimal": "comma"}), 1, &[1.5, 2.25]);
    assert_is("height\n1,5\n2,25\n", json!({}), 1, &[1.5, 2.25]);
    assert_is("1,5\n2,05\n", json!({}), 1, &[1.5, 2.05]);
    assert_is("Height, in m\n1.5\n2\n", json!({}), 1, &[1.5, 2.0]);
}

#[test]
fn a_column_of_labels_gives_classes() {
    let text = "x,kind,y\n1,dog,2\n3,cat,4\n";
    assert_is(text, json!({"label_key": "kind", "classes": ["cat"]}), 2, &[3.0, 4.0]);
    assert_is(text, json!({"columns": ["y", 0]}), 2, &[2.0, 1.0, 4.0, 3.0]);
    assert_eq!(read("x,label\n1,7.00\n2,3.0e0\n", json!({})).unwrap().labels(), Some(&[7, 3][..]));
}

#[test]
fn what_has_two_readings_is_refused_with_the_key_that_settles_it() {
    for (text, key, value, width, values) in [
        ("0,1\n0.5,2.5\n", "header", json!(true), 2, &[0.5, 2.5][..]),
        ("0,1\n0.5,2.5\n", "header", json!(false), 2, &[0.0, 1.0, 0.5, 2.5]),
        ("2019,2020\n0.5,2.5\n", "header", json!(true), 2, &[0.5, 2.5]),
        ("400,450,500\n0.5,2.5,1\n", "header", json!(true), 3, &[0.5, 2.5, 1.0]),
        ("0,0.5\n1,2.5\n2,1\n", "columns", json!([1]), 1, &[0.5, 2.5, 1.0]),
        ("0,1\n0.5,25\n", "header", json!(true), 2, &[0.5, 25.0]),
        ("x y\n5 1.5 2\n2 3.5 4\n", "columns", json!(["x", "y"]), 2, &[1.5, 2.0, 3.5, 4.0]),
        ("price\n1,234\n2,345\n", "decimal", json!("comma"), 1, &[1.234, 2.345]),
        ("1,250\t7\n", "decimal", json!("point"), 2, &[1250.0, 7.0]),
        ("1.250;7,5\n", "decimal", json!("comma"), 2, &[1250.0, 7.5]),
    ] {
        let error = read(text, json!({})).unwrap_err();
        assert!(error.contains(&format!("dataset.{key}")), "{text:?}: {error}");
        assert_is(text, json!({key: value}), width, values);
    }
}

#[test]
fn a_faulty_row_is_never_dropped() {
    for (text, place) in [
        ("1,2\n\n# note\n3,nan\n5,6\n", "line 4, column 2"),
        ("x,y\n1,inf\n5,6\n", "line 2, column 2"),
        ("1,2\n3,\n5,6\n", "line 2, column 2"),
        ("1,2\n3,\n", "line 1 "),
        ("1,2\n#SPILL!,4\n5,6\n", "line 2, column 1"),
        ("1,2\n#####,4\n5,6\n", "line 2, column 1"),
        ("x\n1.5\n\"\"\n2.5\n", "line 3, column 1"),
        ("50%,25%\n1,2\n", "line 1 "),
        ("x\ty\n5 234,5\t2\n", "line 2, column 1"),
        ("1,,2\n3,,4\n", "line 1, column 2"),
        ("x,y,z\n1,2,\n", "line 2, column 3"),
        ("#N/A,2\n5,6\n", "line 1, column 1"),
        ("NA,NA\n5,6\n", "line 1, column 1"),
        ("1.5,2.O\n5,6\n", "line 1 "),
        ("x,y\n,2.5\n5,6\n", "line 2 "),
        ("1.5\n5.5,6\n", "line 1 "),
        ("1,2\n3,4,5\n5,6\n", "line 2 "),
        ("1,2\nx,y\n5,6\n", "line 2"),
        ("1,2\n1e39,0\n", "line 2, column 1"),
        ("x,y\n", "row of numbers"),
        ("<!DOCTYPE html>\n1,2\n", "web page"),
    ] {
        let error = read(text, json!({})).map(drop).expect_err(text);
        assert!(error.contains("points.csv") && error.contains(place), "{text:?}: {error}");
    }
}
