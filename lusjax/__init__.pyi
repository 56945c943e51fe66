# The public names. Editors and type checkers read this file, and so does __init__.py.
from lusjax.blines.settings import DetectionSettings as DetectionSettings
from lusjax.clip import Clip as Clip
from lusjax.errors import LusjaxError as LusjaxError
from lusjax.errors import NotAssessable as NotAssessable
from lusjax.io.clips import open_clip as open_clip
from lusjax.io.clips import read_clip as read_clip
from lusjax.io.scans import read_scan as read_scan
from lusjax.io.scans import write_scan as write_scan
from lusjax.physics.medium import Medium as Medium
from lusjax.physics.radon import backproject as backproject
from lusjax.physics.radon import fbp as fbp
from lusjax.physics.radon import radon as radon
from lusjax.physics.wave import propagate as propagate
from lusjax.scan import Probe as Probe
from lusjax.scan import Scan as Scan
from lusjax.scan import Transmits as Transmits
from lusjax.sector import Sector as Sector
from lusjax.simulation.phantom import make_phantom as make_phantom
from lusjax.training.loop import train as train
from lusjax.workflows.aeration import estimate_aeration as estimate_aeration
from lusjax.workflows.aeration import load_estimator as load_estimator
from lusjax.workflows.batch_blines import analyse_study as analyse_study
from lusjax.workflows.beamform import beamform as beamform
from lusjax.workflows.dataset import make_dataset as make_dataset
from lusjax.workflows.detection import Detector as Detector
from lusjax.workflows.detection import detect_lines as detect_lines
from lusjax.workflows.networks import load_cpsnet as load_cpsnet
from lusjax.workflows.simulate import SimulationSettings as SimulationSettings
from lusjax.workflows.simulate import plan_scan as plan_scan
from lusjax.workflows.simulate import simulate as simulate

__version__: str
