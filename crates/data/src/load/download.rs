//! Fetches a named dataset. Nothing is kept unless its checksum is right.

use std::fs::{self, File};
use std::path::Path;

use flate2::read::GzDecoder;
use md5::Md5;
use sha2::{Digest, Sha256};

use super::DatasetSpec;
use super::named::Remote;
use crate::{AtPath, Error, Progress, Shared, publish_folder, staging_folder};

/// Puts the files of `spec.split` in `folder`.
pub fn fetch(
    remote: &Remote,
    spec: &DatasetSpec,
    folder: &Path,
    progress: &dyn Progress,
) -> Result<(), Error> {
    let (Remote::Idx { url, .. } | Remote::Tarball { url, .. }) = remote;
    let base = spec.mirror.as_deref().unwrap_or(url).trim_end_matches('/');
    match *remote {
        Remote::Idx { md5, .. } => {
            let (split, md5) =
                if spec.split == "test" { ("t10k", &md5[2..]) } else { ("train", &md5[..2]) };
            // The images come last, since their presence marks the download as done.
            for (kind, md5) in [("labels-idx1", md5[1]), ("images-idx3", md5[0])] {
                let file = format!("{split}-{kind}-ubyte.gz");
                download::<Md5>(base, &file, md5, folder, progress)?;
            }
            Ok(())
        }
        Remote::Tarball { file, sha256, .. } => {
            let staging = staging_folder(folder.parent().unwrap_or(folder))?;
            download::<Sha256>(base, file, sha256, staging.path(), progress)?;
            let tarball = staging.path().join(file);
            let mut archive = tar::Archive::new(GzDecoder::new(File::open(&tarball).at(&tarball)?));
            archive.unpack(staging.path()).at(&tarball)?;
            publish_folder(&staging.path().join(folder.file_name().unwrap_or_default()), folder)
        }
    }
}

fn download<Hash: Digest>(
    base: &str,
    file: &str,
    checksum: &str,
    folder: &Path,
    progress: &dyn Progress,
) -> Result<(), Error> {
    let (url, staging) = (format!("{base}/{file}"), staging_folder(folder)?);
    let staged = staging.path().join(file);
    let cause = match crate::download(&url, None, &staged, progress) {
        Ok(()) => match hex::encode(Hash::digest(&*Shared::map(&staged)?)) {
            found if found == checksum => return fs::rename(&staged, folder.join(file)).at(folder),
            found => format!("its checksum is {found}, not {checksum}"),
        },
        Err(Error::Refused { status, .. }) => {
            format!("the server answered with HTTP status {status}")
        }
        Err(Error::Download { cause, .. }) => cause,
        Err(other) => return Err(other),
    };
    let cause =
        format!("{cause}; set dataset.mirror, dataset.root or dataset.path to use another copy");
    Err(Error::Download { url, cause })
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use flate2::write::GzEncoder;

    use super::*;
    use crate::Quiet;

    /// Answers one request on loopback with `body`, while claiming `missing` bytes more.
    fn serve(body: Vec<u8>, missing: usize) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len() + missing)
                .unwrap();
            stream.write_all(&body).unwrap();
        });
        url
    }

    #[test]
    fn only_a_whole_file_with_the_right_checksum_is_kept() {
        let abc = "900150983cd24fb0d6963f7d28e17f72";
        for (body, missing, kept) in [("abc", 0, true), ("ab", 1, false), ("<html>", 0, false)] {
            let folder = tempfile::tempdir().unwrap();
            let result =
                download::<Md5>(&serve(body.into(), missing), "file", abc, folder.path(), &Quiet);
            assert_eq!(result.is_ok(), kept, "{result:?}");
            assert_eq!(folder.path().read_dir().unwrap().count(), usize::from(kept));
        }
    }

    #[test]
    fn a_tarball_leaves_only_its_folder() {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Default::default()));
        let mut header = tar::Header::new_gnu();
        header.set_size(3);
        header.set_mode(0o644);
        archive.append_data(&mut header, "batches/one.bin", &b"abc"[..]).unwrap();
        let tarball = archive.into_inner().unwrap().finish().unwrap();
        let sha256 = hex::encode(Sha256::digest(&tarball)).leak();
        let remote = Remote::Tarball { url: serve(tarball, 0).leak(), file: "all.tar.gz", sha256 };

        let root = tempfile::tempdir().unwrap();
        fetch(&remote, &DatasetSpec::default(), &root.path().join("batches"), &Quiet).unwrap();
        assert_eq!(fs::read(root.path().join("batches/one.bin")).unwrap(), b"abc");
        assert_eq!(root.path().read_dir().unwrap().count(), 1);
    }
}
