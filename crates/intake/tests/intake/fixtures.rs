//! The smallest files of each format that still hold what a test is about.

use std::io::{Cursor, Write};

use zip::{ZipWriter, write::SimpleFileOptions};

pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

pub fn zip(parts: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        archive.start_file(name.as_ref(), SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_ref()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// From pairs of a type and a target.
fn relationships<'a>(all: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let each = all.into_iter().enumerate().map(|(id, (kind, target))| {
        let mode = if target.starts_with("https:") { r#"TargetMode="External""# } else { "" };
        let kind =
            format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(r#"<Relationship Id="r{id}" Type="{kind}" Target="{target}" {mode}/>"#)
    });
    format!("<Relationships>{}</Relationships>", each.collect::<String>())
}

/// A workbook from pairs of a sheet's name and its XML rows. The styles 1 to 4 are a date, euros,
/// six digits, and Excel's accounting format without a symbol.
pub fn xlsx(sheets: &[(&str, &str)]) -> Vec<u8> {
    let styles = r##"<styleSheet><numFmts><numFmt numFmtId="164" formatCode="#,##0.00\ [$€-407]"/>
        <numFmt numFmtId="165" formatCode="000000"/><numFmt numFmtId="166" formatCode="#,##0\ _€"/>
        </numFmts><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164"/>
        <xf numFmtId="165"/><xf numFmtId="166"/></cellXfs></styleSheet>"##;
    let (mut parts, mut list) =
        (vec![("xl/styles.xml".to_owned(), styles.to_owned())], String::new());
    for (id, (name, rows)) in sheets.iter().enumerate() {
        list += &format!(r#"<sheet name="{name}" sheetId="{id}" r:id="r{id}"/>"#);
        let sheet = format!("<worksheet><sheetData>{rows}</sheetData></worksheet>");
        parts.push((format!("xl/worksheets/{id}.xml"), sheet));
    }
    let targets = (0..sheets.len()).map(|id| ("worksheet", format!("worksheets/{id}.xml")));
    let namespace = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let workbook = format!(r#"<workbook xmlns:r="{namespace}"><sheets>{list}</sheets></workbook>"#);
    parts.extend([
        ("xl/workbook.xml".into(), workbook),
        ("xl/_rels/workbook.xml.rels".into(), relationships(targets)),
        ("_rels/.rels".into(), relationships([("officeDocument", "xl/workbook.xml".into())])),
    ]);
    zip(&parts)
}

/// A document from its body, and pairs of a further part's type and its XML or remote address.
pub fn docx(body: &str, related: &[(&str, &str)]) -> Vec<u8> {
    let mut parts = vec![("word/document.xml".to_owned(), format!("<w:body>{body}</w:body>"))];
    let mut targets = Vec::new();
    for &(kind, content) in related {
        let is_remote = content.starts_with("https:");
        targets.push((kind, if is_remote { content.into() } else { format!("{kind}.xml") }));
        parts.push((format!("word/{kind}.xml"), format!("<w:part>{content}</w:part>")));
    }
    parts.push(("word/_rels/document.xml.rels".into(), relationships(targets)));
    zip(&parts)
}

/// One page. `/F` is Helvetica, `/C` a Chinese font with UTF-16 codes, and `/L` a layer.
pub fn pdf(content: &str, page: &str, catalog: &str) -> Vec<u8> {
    let stream = format!("<</Length {}>>\nstream\n{content}\nendstream", content.len());
    pdf_of(stream.as_bytes(), page, catalog)
}

pub fn pdf_of(stream: &[u8], page: &str, catalog: &str) -> Vec<u8> {
    let catalog = format!("<</Type/Catalog/Pages 2 0 R{catalog}>>");
    let contents = if page.starts_with("/Contents") { "" } else { "/Contents 4 0 R" };
    let page = format!(
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]{contents}/Resources<</Font\
         <</F 5 0 R/C 6 0 R>>/Properties<</L 7 0 R>>/ExtGState<</Clear<</ca 0>>>>>>{page}>>"
    );
    let objects: [&[u8]; 7] = [
        catalog.as_bytes(),
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        page.as_bytes(),
        stream,
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
        b"<</Type/Font/Subtype/Type0/BaseFont/STSong-Light/Encoding/UniGB-UCS2-H/DescendantFonts\
          [<</Type/Font/Subtype/CIDFontType0/BaseFont/STSong-Light/FontDescriptor<</Flags 6>>\
          /CIDSystemInfo<</Registry(Adobe)/Ordering(GB1)/Supplement 2>>>>]>>",
        b"<</Type/OCG/Name(Layer)>>",
    ];
    let mut file = b"%PDF-1.7\n".to_vec();
    let mut table = "xref\n0 8\n0000000000 65535 f \n".to_owned();
    for (object, id) in objects.into_iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{id} 0 obj\n").as_bytes(), object, b"\nendobj\n"].concat());
    }
    table += &format!("trailer\n<</Size 8/Root 1 0 R>>\nstartxref\n{}\n%%EOF", file.len());
    [file, table.into_bytes()].concat()
}

/// A multipart entity. Each part is its headers, an empty line and its body.
pub fn multipart(subtype: &str, parts: &[&[u8]]) -> Vec<u8> {
    let boundary = format!("b{}b", parts.concat().len());
    let mut mail =
        format!("Content-Type: multipart/{subtype}; boundary={boundary}\n\n").into_bytes();
    for part in parts {
        mail.extend([format!("--{boundary}\n").as_bytes(), part, b"\n"].concat());
    }
    [mail, format!("--{boundary}--\n").into_bytes()].concat()
}

pub fn attached(name: &str, bytes: &[u8]) -> Vec<u8> {
    let headers = format!(
        "Content-Type: application/octet-stream\nContent-Transfer-Encoding: quoted-printable\n\
         Content-Disposition: attachment; filename=\"{name}\"\n\n"
    );
    bytes.iter().fold(headers, |part, byte| part + &format!("={byte:02X}")).into_bytes()
}
