//! Every reader reads back what was written, and survives any damage to it.

use std::io::{Cursor, Write};
use std::sync::Arc;

use image::{DynamicImage, ImageFormat, RgbImage};
use npyz::WriterBuilder;
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::file::writer::SerializedFileWriter;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use tweedie_data::{Cache, Dataset, DatasetSpec, Error, Values, load};

#[derive(Debug, Clone)]
struct Images {
    /// `[N, 3, H, W]`.
    shape: [usize; 4],
    pixels: Vec<u8>,
    labels: Vec<u32>,
}

fn images(sides: impl Strategy<Value = [usize; 2]>) -> impl Strategy<Value = Images> {
    (1..4_usize, sides).prop_flat_map(|(count, [height, width])| {
        let (pixels, labels) =
            (vec(any::<u8>(), count * 3 * height * width), vec(0..10_u32, count));
        (pixels, labels).prop_map(move |(pixels, labels)| Images {
            shape: [count, 3, height, width],
            pixels,
            labels,
        })
    })
}

impl Images {
    fn each(&self) -> impl Iterator<Item = &[u8]> {
        self.pixels.chunks(self.pixels.len() / self.shape[0])
    }

    fn encoded(&self, format: ImageFormat) -> impl Iterator<Item = Vec<u8>> {
        let [_, _, height, width] = self.shape;
        self.each().map(move |planes| {
            let pixel = |x, y| {
                [0, 1, 2]
                    .map(|channel| planes[(channel * height + y as usize) * width + x as usize])
                    .into()
            };
            let mut bytes = Cursor::new(Vec::new());
            DynamicImage::from(RgbImage::from_fn(width as u32, height as u32, pixel))
                .write_to(&mut bytes, format)
                .unwrap();
            bytes.into_inner()
        })
    }

    fn idx(&self) -> Vec<u8> {
        let sizes = self.shape.iter().flat_map(|&size| (size as u32).to_be_bytes());
        [0, 0, 8, 4].into_iter().chain(sizes).chain(self.pixels.iter().copied()).collect()
    }

    fn cifar(&self) -> Vec<u8> {
        self.each()
            .zip(&self.labels)
            .flat_map(|(image, &label)| [&[label as u8], image].concat())
            .collect()
    }

    /// As Python 2 wrote the published batches.
    fn pickle(&self) -> Vec<u8> {
        let labels = Vec::from_iter(self.labels.iter().flat_map(|&label| [b'K', label as u8]));
        let parts: [&[u8]; 8] = [
            b"\x80\x02}q\x01(U\x04dataq\x02cnumpy.core.multiarray\n_reconstruct\nq\x03cnumpy\nndarray\nq\x04K\x00\x85U\x01b\x87Rq\x05(K\x01K",
            &[self.shape[0] as u8],
            b"M\x00\x0c\x86cnumpy\ndtype\nq\x06U\x02u1K\x00K\x01\x87Rq\x07(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89T",
            &(self.pixels.len() as u32).to_le_bytes(),
            &self.pixels,
            b"tbU\x06labelsq\x08]q\x09(",
            &labels,
            b"eu.",
        ];
        parts.concat()
    }

    fn parquet(&self) -> Vec<u8> {
        let schema =
            "message m { optional group image { optional binary bytes; } optional int64 label; }";
        let schema = Arc::new(parquet::schema::parser::parse_message_type(schema).unwrap());
        let mut file = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
        for (image, &label) in self.encoded(ImageFormat::Png).zip(&self.labels) {
            let mut group = file.next_row_group().unwrap();
            let mut column = group.next_column().unwrap().unwrap();
            column
                .typed::<ByteArrayType>()
                .write_batch(&[ByteArray::from(image)], Some(&[2]), None)
                .unwrap();
            column.close().unwrap();
            let mut column = group.next_column().unwrap().unwrap();
            column.typed::<Int64Type>().write_batch(&[label.into()], Some(&[1]), None).unwrap();
            column.close().unwrap();
            group.close().unwrap();
        }
        file.into_inner().unwrap()
    }
}

fn npy<T: npyz::AutoSerialize + Copy>(shape: &[usize], values: &[T]) -> Vec<u8> {
    let (mut bytes, shape) = (Vec::new(), Vec::from_iter(shape.iter().map(|&size| size as u64)));
    let mut writer = npyz::WriteOptions::new()
        .default_dtype()
        .shape(&shape)
        .writer(&mut bytes)
        .begin_nd()
        .unwrap();
    writer.extend(values.iter().copied()).and_then(|()| writer.finish()).unwrap();
    bytes
}

fn zip(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

/// With `inside`, the file is the one image of a folder.
fn read(bytes: &[u8], inside: bool) -> Result<Dataset, Error> {
    let folder = tempfile::tempdir().unwrap();
    let (images, cache) = (folder.path().join("images"), Cache::new(folder.path().join("cache")));
    std::fs::create_dir(&images)
        .and_then(|()| std::fs::write(images.join("file.png"), bytes))
        .unwrap();
    let path = Some(if inside { images } else { images.join("file.png") });
    load(&DatasetSpec { path, ..DatasetSpec::default() }, folder.path(), &cache)
}

fn assert_reads_back(bytes: &[u8], images: &Images, labelled: bool) {
    let dataset = read(bytes, false).unwrap();
    assert!(matches!(dataset.values(), Values::Pixels(pixels) if **pixels == images.pixels));
    assert_eq!(
        (dataset.shape(), dataset.labels()),
        (&images.shape[1..], labelled.then_some(&images.labels[..]))
    );
}

/// Bytes to change, most of them near either end where the structure is, and a place to cut.
type Damage = (Vec<(Index, u8, u8)>, Option<Index>);

fn damage() -> impl Strategy<Value = Vec<Damage>> {
    vec(
        (
            vec((any::<Index>(), 0..3_u8, any::<u8>()), 0..4),
            proptest::option::weighted(0.2, any::<Index>()),
        ),
        12,
    )
}

/// A changed value cannot be told from a true one, so the damaged file may also load.
fn assert_survives(bytes: &[u8], inside: bool, damage: &[Damage]) {
    for (changes, cut) in damage {
        let (mut bytes, len) = (bytes.to_vec(), bytes.len());
        for &(index, region, value) in changes {
            let near = index.index(len.min(200));
            bytes[[near, len - 1 - near, index.index(len)][usize::from(region)]] = value;
        }
        bytes.truncate(cut.map_or(len, |cut| cut.index(len)));
        if let Err(error) = read(&bytes, inside) {
            assert!(
                error.to_string().contains("images") || matches!(error, Error::Setting { .. }),
                "{error}"
            );
        }
    }
}

const LOSSLESS: [ImageFormat; 4] =
    [ImageFormat::Png, ImageFormat::Bmp, ImageFormat::Tiff, ImageFormat::WebP];

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn idx_and_npy(images in images([5..9_usize, 5..9]), damage in damage()) {
        for file in [images.idx(), gzip(&images.idx()), npy(&images.shape, &images.pixels)] {
            assert_reads_back(&file, &images, false);
            assert_survives(&file, false, &damage);
            assert!(read(&file[..file.len() - 1], false).is_err());
        }
    }

    #[test]
    fn npz_and_parquet(images in images([5..9_usize, 5..9]), damage in damage()) {
        let arrays = [("y.npy", npy(&images.shape[..1], &images.labels)), ("x.npy", npy(&images.shape, &images.pixels))];
        for file in [zip(arrays.map(|(name, bytes)| (name.into(), bytes))), images.parquet()] {
            assert_reads_back(&file, &images, true);
            assert_survives(&file, false, &damage);
            assert!(read(&file[..file.len() / 2], false).is_err());
        }
    }

    #[test]
    fn cifar(images in images(Just([32, 32])), damage in damage()) {
        for file in [images.cifar(), images.pickle()] {
            assert_reads_back(&file, &images, true);
            assert_survives(&file, false, &damage);
            assert!(read(&file[..file.len() - 1], false).is_err());
        }
    }

    #[test]
    fn zips_of_images(images in images([1..9_usize, 1..9]), format in select(&LOSSLESS[..]), damage in damage()) {
        let file = zip(images.encoded(format).enumerate().map(|(index, bytes)| (format!("top/{index}.jpg"), bytes)));
        assert_reads_back(&file, &images, false);
        assert_survives(&file, false, &damage);
    }

    #[test]
    fn damaged_images(images in images([1..20_usize, 1..20]), damage in damage(), cut in any::<Index>()) {
        let mut jpeg = Vec::new();
        let [_, _, height, width] = images.shape.map(|size| size as u16);
        let pixels = images.each().next().unwrap();
        jpeg_encoder::Encoder::new(&mut jpeg, 90).encode(pixels, width, height, jpeg_encoder::ColorType::Rgb).unwrap();
        assert!(read(&jpeg, true).is_ok() && read(&jpeg[..cut.index(jpeg.len() - 8)], true).is_err());
        for file in LOSSLESS.iter().filter_map(|&format| images.encoded(format).next()).chain([jpeg]) {
            assert_survives(&file, true, &damage);
        }
    }

    #[test]
    fn text(
        rows in (2..5_usize).prop_flat_map(|width| vec(vec(-1e5..1e5_f32, width), 1..9)),
        (separator, mark) in select(&[(",", "."), (", ", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), ("  ", "."), (" ", ",")][..]),
        ending in select(&["\n", "\r\n", "\r", "\n\n", "\n# note\n"][..]),
        title in select(&["", "\u{feff}", "My points, as measured\n", "# a; \"comment\n"][..]),
        has_header in any::<bool>(),
        damage in damage(),
    ) {
        let header = has_header.then(|| Vec::from_iter((0..rows[0].len()).map(|column| format!("x{column}"))));
        let cells = rows.iter().map(|row| Vec::from_iter(row.iter().map(|value| format!("{value:e}").replace('.', mark))));
        let lines = header.into_iter().chain(cells).map(|cells| cells.join(separator) + ending);
        let file = title.to_owned() + &String::from_iter(lines);
        let points = read(file.as_bytes(), false).unwrap().to_array();
        prop_assert_eq!(Vec::from_iter(points.rows().into_iter().map(|row| row.to_vec())), rows);
        assert_survives(file.as_bytes(), false, &damage);
    }
}
