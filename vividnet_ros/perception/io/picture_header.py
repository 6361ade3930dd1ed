"""The limit on a picture's size, and the reading of a picture file's header, which applies it before any decoding."""

import warnings
from typing import IO

from PIL import Image

from vividnet_ros.errors import Status, VividNetError

# The stated limit on a picture's pixels. It bounds one frame's memory, at 192 MB in BGR.
MAX_PIXELS = 64_000_000
# The stated limit on a picture's side, which is the most that OpenCV can warp.
_MAX_SIDE = 2**15 - 2
# Both limits, in words.
_LIMIT = f"the limit of {MAX_PIXELS // 10**6} megapixels, or {_MAX_SIDE} pixels a side"
# The number of EXIF's orientation tag.
_ORIENTATION_TAG = 0x112
# The marker at the end of a JPEG, and the padding that some webcams send in its place.
_JPEG_END, _JPEG_PADDING = b"\xff\xd9", b"\0\0"


def check_picture_size(width: int, height: int, name: str = "the picture") -> None:
    """Refuses a size that is over the limit."""
    if height * width > MAX_PIXELS or max(height, width) > _MAX_SIDE:
        raise VividNetError(f"{name} is {width}x{height}, over {_LIMIT}", Status.OVER_LIMIT)


def check_header(file: IO[bytes], name: str = "the picture") -> int:
    """Refuses a picture whose header states a size over the limit. Returns its EXIF orientation, which is 1 if upright.

    A header that cannot be read is left for the decoder to judge. A TIFF counts as upright, since its decoder turns it.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            header = Image.open(file)
            check_picture_size(*header.size, name)
            # OpenCV 4.11 refuses a JPEG that is cut short, but 4.7 makes up the missing rows.
            if header.format == "JPEG" and _JPEG_END not in (scan := file.read()) and not scan.endswith(_JPEG_PADDING):
                raise VividNetError(f"{name} is corrupt: it is cut short")
            # A PNG's own `getexif` would decode the whole picture.
            return 1 if header.format == "TIFF" else int(Image.Image.getexif(header).get(_ORIENTATION_TAG, 1))
    except Image.DecompressionBombError as error:
        raise VividNetError(f"{name} is over {_LIMIT}", Status.OVER_LIMIT) from error
    except VividNetError:
        raise
    # Each of Pillow's formats raises different errors.
    except Exception:
        return 1
