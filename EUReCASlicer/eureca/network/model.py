"""The whole network: views, their angles and an FDK volume in, a volume out."""

from torch import Tensor, nn

from eureca.network.config import COARSE, FINE, MID, SCALES, Architecture, Frame, Scale
from eureca.network.ops.tracking import announce
from eureca.network.stages.correction import Correction, Merge
from eureca.network.stages.coverage import coverage
from eureca.network.stages.decoder import Decoder
from eureca.network.stages.fdk_encoder import FdkEncoder
from eureca.network.stages.gate import Gate
from eureca.network.stages.lifting import Lifting
from eureca.network.stages.ray_modulation import RayModulation
from eureca.network.stages.sector_pooling import SectorPooling
from eureca.network.stages.sector_transformer import SectorTransformer
from eureca.network.stages.view_encoder import FeatureMaps, ViewEncoder
from eureca.network.stages.volume_transformer import VolumeTransformer


class Network(nn.Module):
    """The paper's model, for one scan at a time. Each child is one weight file of a model folder."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        fine, mid, coarse = widths = architecture.scale_widths
        self.encoder = ViewEncoder(architecture)
        self.modln = RayModulation(coarse)
        self.aggr_fine = SectorPooling(fine, architecture.sectors)
        self.aggr_mid = SectorPooling(mid, architecture.sectors)
        self.aggr = SectorTransformer(architecture)
        self.feature_spatial_refine_fine, self.feature_spatial_refine_mid, self.feature_spatial_refine = map(
            Correction, widths
        )
        self.refine_fine, self.refine_mid, self.refine_coarse = map(Merge, widths)
        self.fdk_encoder = FdkEncoder(architecture)
        self.fdkfuse_fine, self.fdkfuse_mid, self.fdkfuse_coarse = map(Gate, widths)
        self.refine_tf = VolumeTransformer(architecture)
        self.decoder = Decoder(architecture)

    def forward(self, views: Tensor, angles: Tensor, fdk: Tensor, frame: Frame) -> Tensor:
        """The volume [x, y, z], in which 0 is −1000 HU and 1 is +1000 HU.

        `views` are [view, row, column] with a largest value of 1, `angles` are θ in degrees, and `fdk` is
        `in_frame_fdk` of both.
        """
        return self.decode(*self.fuse(self.encoder(views), angles, fdk, frame))

    def fuse(self, maps: FeatureMaps, angles: Tensor, fdk: Tensor, frame: Frame) -> list[Tensor]:
        """The lifted views joined with the FDK features, at each scale. Progress follows a CPU's time."""
        announce("Encoding the FDK volume", 0.04)
        covered = coverage(angles, frame, fdk.dtype)
        priors = self.fdk_encoder(fdk, covered.descriptor)
        maps = maps._replace(coarse=self.modln(maps.coarse, angles, frame))
        grids = [self._lift(scale, x, angles, frame) for scale, x in zip(SCALES, maps, strict=True)]
        gates = (self.fdkfuse_fine, self.fdkfuse_mid, self.fdkfuse_coarse)
        return [gate(*x) for gate, *x in zip(gates, grids, priors, covered.grids, strict=True)]

    def decode(self, fine: Tensor, mid: Tensor, coarse: Tensor) -> Tensor:
        announce("Refining the volume", 0.06)
        coarse = self.refine_tf(coarse)
        announce("Decoding the volume", 0.19)
        return self.decoder(fine, mid, coarse)

    def _lift(self, scale: Scale, maps: Tensor, angles: Tensor, frame: Frame) -> Tensor:
        aggregate, correct, merge, share = {
            FINE: (self.aggr_fine, self.feature_spatial_refine_fine, self.refine_fine, 0.05),
            MID: (self.aggr_mid, self.feature_spatial_refine_mid, self.refine_mid, 0.02),
            COARSE: (self.aggr, self.feature_spatial_refine, self.refine_coarse, 0.64),
        }[scale]
        announce(f"Lifting the views to the {scale.name} grid", share)
        learned, statistics = aggregate(maps, angles, Lifting(angles, frame, scale))
        return merge(correct(learned), statistics)
