"""Every threshold of the screen model, by the step that uses it.

Levels and contrasts are in grey levels of 0–255. Lengths are in pixels of the sketch, the thinned picture on
which the scan is looked for. A share is of the thing that its comment names.
"""


class Framing:
    """Which part of the picture is surveyed."""

    STALE_SHARE = 0.2  # of a scan lies outside a header's region that is not its own
    SMALL_SCAN = 0.8  # of the picture's longer side; a smaller scan is surveyed again by itself
    LEAST_SCAN = 0.002  # of the picture: 64 pixels a side on a screen of 1080 rows
    MARGIN = 0.1  # of the scan's longer side, kept around it to show the background
    OWN_BACKGROUND = 0.05  # of a scan's box; with this much black in it, it needs no margin
    FRAMES = 8  # of a scene, from which its place is found


class Surveying:
    """What one pass over a clip keeps."""

    SMALL_SIDE = 736  # pixels; a picture up to this size is its own sketch
    SKETCH_SIDE = 540  # a larger one is thinned to at most this
    CELLS = 64  # along a thumbnail's longer side
    LEAST_CELL = 4  # pixels a side
    SAMPLES = 16  # between this many frames and twice as many are kept, spread over the clip
    SAMPLE_PIXELS = 50_000_000  # but fewer where they would hold more than this
    KEPT_PIXELS = 320_000_000  # a clip of no more is decoded only once: 5 s of 1080p, at 30 frames a second
    BLANK_RANGE = 4  # levels that compression leaves in a blank picture
    FRAME_RATES_HZ = (1, 200)  # beyond these, a file's times are taken to be wrong


class Cuts:
    """Where scenes end and frames are frozen. Changes are in levels, between thumbnails."""

    NO_CHANGE = 0.15  # what compression does to a repeated frame
    LEAST_CUT = 2.0  # a smaller change is never a cut
    RATIO = 5.0  # a cut changes this many times more than the frames around it do
    LONE_RATIO = 2.5  # or this many times more than any of them
    NEIGHBOURS = 16  # frames to each side
    LEAST_NEIGHBOURS = 8  # frames in all, for the second rule
    REPEAT_S = 0.2  # a recorder that is faster than the scanner repeats each frame, for up to this long
    FROZEN_S = 0.4  # a shorter hold is a frame that the recorder repeated
    FORM_SHARE = 0.025  # of the cells; a frame with this much more ink than its scene's others shows a form
    BRIEF_FORM = 0.2  # of a scene's frames; a shorter form takes the frames in which it fades with it
    TRACED = 0.3  # of the frames; ink that is in a cell for fewer is a moving trace
    LEAST_CLEAR = 0.25  # of the cells must be free of ink, for the change to be measured on them alone
    LEAST_CLEAR_SCAN = 0.2  # the same for a scan's cells
    LEAST_FRAMES = 4  # of a scene that moves, and of a freeze
    MOST_SCENES = 24  # the longest are read
    ENOUGH_SAMPLES = 12  # a scene with fewer in the survey is sampled anew
    WHITE_GROWTH = 1.08  # noise changes no more over a hold than this many times its change in one frame
    NOISE_ALONE = 1.15  # times the background's change
    NOISY_FREEZE = 0.8  # of a scan's usual change, at most
    CLEAN_FREEZE = 0.1  # the same without noise


class Ink:
    """Text, traces and lines. A contrast is the step between two pixels, on both sides of a stroke."""

    STROKE_WIDTH = 7  # the most, in pixels, on a screen of up to `PLAIN_SIDE`
    BOLD_WIDTH = 10  # the same for the stem of a large, bold letter
    PLAIN_SIDE = 800  # pixels
    COARSE_SIDE = 380  # in a picture of fewer pixels, B-lines are as sharp as pale text
    SURE = 60  # more contrast than any echo has, even in a single frame
    LIKELY = 40  # echoes seldom have it
    FAINT = 16  # ink only if it stands out of the speckle
    SPECKLE_MARGIN = 5  # ink has this many times the speckle's usual contrast
    ECHO = 16  # levels over black, where that usual contrast is measured
    OPAQUE_SHARE = 0.3  # of its contrast, by which opaque ink may vary through noise and compression
    OPAQUE_STROKE = 0.6  # of the sure contrast is enough for ink that is opaque
    BEYOND_DOUBT = 1.25  # times the sure contrast, for a level line or a moving one, as echoes are too
    FLANK_SHARE = 0.35  # of a stroke's contrast; what stands out that much beside it belongs to it
    TRACE = 24  # the least contrast of a blurred trace
    TRACE_MARGIN = 7  # and that over the speckle's
    TRACE_WIDTH = 0.4  # of the picture, at least
    TRACE_HEIGHT = 0.2  # of the picture, at most
    TRACE_TOP = 0.25  # of the picture's height; a band that starts above is the chest wall
    REACHES = (2, 3, 5, 8, 13, 21, 34, 55, 89)  # pixels to each side, from which ink is filled in
    TINTED_SHARE = 0.7  # of the pixels as bright as the coloured ones are coloured in a tinted scan
    AS_BRIGHT = 10  # levels


class Words:
    """Rows of strokes. Sizes are in a thumbnail's cells."""

    LEAST_ROW = 3  # the length of a word
    LEAST_COLUMN = 5  # of one that runs down, as a B-line's edge does too
    MARGIN = 7  # along a word, in all, for the letters that have no sharp stroke
    NEARBY = (
        13  # a side, over which speckle is measured; wide enough that a line of text is not its own measure
    )
    COARSE_SHARE = 0.7  # of a small picture's coarseness, by which its strokes must be sharper
    MENU_LINE = 7  # the length of a menu's entry
    STEADY_S = 0.4  # frames are averaged for this long


class Backdrop:
    """The background."""

    LEVEL_TOLERANCE = 1.0  # levels by which compression moves a flat background
    BLACK_PERCENTILE = 0.5  # of a picture's levels
    COMMON_SHARE = 0.01  # of the picture; a flat, still level that covers more is a banner or a margin
    SEAM = 9  # pixels between two backgrounds
    TILE = 8  # pixels a side
    PLAIN_TILE = (0.3, 1.5)  # levels: the bounds of the roughness that a background's tile may have
    MOST_SURFACES = 3  # such as a room, a monitor's frame and its screen
    SURFACE_TOLERANCE = 1.5  # levels
    SURFACE_SHARE = 0.05  # of the picture, the least that one covers
    SURFACE_SPREAD = 5  # times the median misfit, within which a pixel lies on a surface
    LEAST_SPREAD = 1.2  # levels, however well it fits
    ENCLOSED = 0.3  # of what is not plain lies within a surface's hull
    ENCLOSED_BESIDE_CLEAN = 0.85  # the same for a noisy surface beside a clean background
    FLAT_GRAIN, FLAT_RANGE = 0.05, 5  # levels, under which a surface is one flat level
    FLAT_FOUND, SURFACE_FOUND = 0.6, 0.95  # of either: with more found to be empty already, it adds nothing
    # Flicker is the deviation over time of small patches, in levels.
    NO_FLICKER = 0.02
    NOISY_FLICKER = 0.1  # more makes it a camera's or a grabber's picture
    FLICKER_TOLERANCE = 0.3  # what compression adds
    NOISE_MARGIN = 2.0  # what flickers this many times more than the background moves
    NOISE_FLICKER = 0.7  # by which noise may flicker more than its grain explains
    EXPOSURE_SHARE = 0.02  # by which a filmed screen's brightness wavers
    NOISE_RATIO, NOISE_GRAIN = 1.25, 0.25  # noise's grain down is at most this times that across, plus levels
    BAR_TOLERANCE = 4.0  # levels
    BAR_SHARE = 0.25  # of a row has the bar's level, between its letters


class Support:
    """Which pixels belong to the scan."""

    LEAST_SHARE = 0.03  # of the picture; less is a logo or a block of text, not a scan
    LEAST_SIDE = 16  # pixels, which lines need
    LEAST_PART = 0.15  # of the main part
    MOVING_PART = 0.5  # of a part's pixels move, if it belongs to the main one
    MOTION_WEIGHT = 4  # a moving pixel counts this much more in choosing the main part
    SOLID_PARTS = 130  # the picture's longer side over half the side of a solid patch
    SPECK = 0.05  # of a region; smaller parts of it are left out
    MOVING_SPECK = 0.02  # the same among moving pixels
    KEPT_WITHOUT_TEXT, KEPT_WITHOUT_PANELS = 0.5, 0.25  # of a scan must remain, or nothing is cut off
    PLAIN_PANEL = 1  # levels of roughness
    RINGING_PIXELS, RINGING_SHARE = 8, 0.05  # how far compression spreads an edge, and what share of it
    MOST_RINGING = 6  # levels
    LEAST_FLOOR = 0.15  # among echoes, the darkest pixels are at least this share of the brightest nearby
    BRIGHT = 25  # levels over black
    LETTERING = 128  # levels over black


class Grain:
    """Speckle. Grain is the size of second differences, in levels."""

    LEAST = 1.0
    RATIO = (1.3, 7.0)  # speckle changes this much faster along the beams than across them
    EDGE_RATIO = 4.5  # where the strongest tenth of the changes is this far above the median, they are edges
    LEAST_SPECKLE = 0.15  # of a scan's textured tiles
    LEAST_TEXTURED = 0.1  # of a pane's tiles; a share of fewer would be chance
    WIDEST_SCAN = 5  # times its depth
    LEAST_ANATOMY = 1.0  # the spread of a scan's large parts, over its grain; a page has less
    RIGID_MATCH = 0.9  # the correlation of a page's first and last frames, once aligned


class Strips:
    """M-mode and spectral Doppler."""

    LEAST_WIDTH = 0.75  # of the height; a narrow linear scan's layers run level too, but time takes room
    LIKENESS = 0.7  # the correlation of an M-mode's columns, in its upper half
    LIKENESS_LAGS = 12  # the width over the distance of those columns
    SPECTRUM_GRAIN = 3.0  # levels across
    SPECTRUM_RATIO = 1.1  # the most grain down, over that across
    SPECTRUM_SHARE = 0.05  # of the tiles have such grain
    SPECTRUM_WIDTH = 1.4  # of the height, at least
    SPECTRUM_SPECKLE = 0.2  # of the tiles, at most
    FRAMES = (8, 48)  # the fewest and the most in which a sweep or a scroll is looked for
    LEAST_CELLS = (4, 16)  # rows and columns
    LEAST_SWEPT = 6  # frames that change by over a level
    CHANGING = 0.3  # of a frame's greatest change, in a column that is redrawn
    SWEEP_SHARE = 0.2  # of the columns change at a time
    SCROLL_RESIDUE = 0.3  # of the change between frames, that a sideways shift leaves


class Panes:
    """Where a screen's echoes are split."""

    LEAST = 0.2  # of the width or the height
    NOTCH_DEPTH = 0.35  # of the height; a convex probe's face dips less
    SEAM_RATIO, SEAM_STEP = 2.0, 4  # a seam is this many times sharper than the columns near it, plus levels
    DARK_ROW = 0.1  # of a gap's pixels are bright, at most
    WIDENING = 0.3  # of the width, within three rows, where a strip touches a fan
    PROBES_APART = 0.8  # of the distance between two panes' middles
    TWIN_OVERLAP = 0.7  # of two outlines, one laid on the other
    FULL, FAN = 0.96, 0.8  # of its box: a strip fills more than the first, and a fan less than the second
    AS_LIVE = 0.75  # of the liveliest pane's moving pixels


class Outline:
    """The sector."""

    LEAST_LEAN_DEG = 6.0  # sides that lean less than this are a linear probe's
    MOST_LEAN_DEG = 75.0  # what lies further from straight down, as a banner on a fan's top does, is no beam
    LEAST_AHEAD = 0.5  # of a fan's pixels lie within that
    MOST_SKEW_DEG = 8.0  # by which a fan's two sides may differ in their lean
    LEAST_STEP = 6  # levels across a side; a softer outline is a crop, or echoes that fade away
    LEAST_SIDE_ROWS, LEAST_SIDE = 10, 0.05  # a side's length in pixels, and as a share of the height
    LONE_SIDE = 1.5  # times that, for a side without its twin
    SHORT_SIDE = 0.2  # of the height; a shorter side may be a chipped corner
    UPRIGHT_ROWS = 25  # an outline that is upright for so long is a crop, or a linear probe's
    TIP_SHARE = 0.1  # of the width, at the top of a phased array's fan
    NEAR_APEX = 0.05  # of the depth, in which angles are too coarse to use
    SLICES, STRAY_PERCENT = 64, 8  # a limit is what all but so many of these slices keep within
    STUB, RIM = 10, 2  # pixels: half the length of what may stick out of a crop, and the blur of its edge
    SOLID_ROW = 0.6  # of the longest row within a stub's length
    EDGE_ROW, EDGE_DROP = 0.25, 0.4  # a crop's first row, over the longest; the row outside, over that
    LEAST_CROPPED = 0.8  # of the scan must remain
    LEAST_TILES = 12  # with grain, from which an apex is found
    LEAST_GRAIN = 0.02  # a tile's mean squared gradient
    MOST_MISFIT_RAD = 0.25  # a tile whose grain is further off than this counts no worse
    OFF_CENTRE_RAD = 0.1  # the misfit that is added for an apex a whole width off the middle
    FAN_ADVANTAGE = 0.88  # a fan must leave at most this share of the misfit of parallel beams


class Turning:
    """Whether a scan is upside down."""

    LEAST_DEPTH = 0.4  # of the width; a shallower scan does not tell
    UPRIGHT_GRAIN = 0.4  # of the depth; grain above this is near an upright probe
    MOST_LEAN_DEG = 52.0  # of a side
    EVIDENCE = (
        0.25  # in shares of the height: the sides that spread upwards, and how low grain and echoes lie
    )


class Shake:
    """A camera in a hand."""

    MOST = 0.008  # of the picture's longer side
    LEAST_EDGE = 12  # levels across an edge of the screen's furniture
    LEAST_FURNITURE = 0.002  # of the picture
    LEAST_MATCH = 0.6  # the correlation of the furniture in two frames, once aligned
    MATCH_GAIN = 1.1  # over their correlation as they lie


class Viewing:
    """What is read of a scene."""

    MOST_COVERED = 0.3  # of a scan, under ink
    FORM_INK = 0.01  # of a still pane; with more, its level lines are a form's
    MENU_SHARE = 0.04  # of a scan; a scene that hides this much more of it than another has a menu open
    MENU_FRAME = 0.1  # the same for a frame against its scene's clearest
    LEAST_MOVING = 0.05  # of a live scan's pixels
    MOSTLY_LIVE = 0.9  # of a scene's frames; with fewer, it is read again without the others
    LEAST_CONTRAST = 0.25  # of the clip's usual contrast; a frame with less is blank
