"""Where the parts of an ELF file are, for tests that take one apart."""
import struct
from dataclasses import dataclass


@dataclass
class Section:
    name: str
    header: range
    contents: range


def is_big_endian(image):
    return image[5] == 2


def sections(image):
    order, word = "<>"[is_big_endian(image)], "IQ"[image[4] == 2]
    table, size, count, names = struct.unpack_from(f"{order}24x{2 * struct.calcsize(word)}x{word}10xHHH", image)
    starts = range(table, table + size * count, size)
    headers = [struct.unpack_from(f"{order}II4{word}", image, start) for start in starts]
    text = image[headers[names][4]:]
    no_bits = 8
    return [Section(text[name:text.index(0, name)].decode(), range(start, start + size), range(offset, offset + length))
            for start, (name, kind, _, _, offset, length) in zip(starts, headers) if length and kind != no_bits]


def contents(image):
    return {section.name: image[section.contents.start:section.contents.stop] for section in sections(image)}
