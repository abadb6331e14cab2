"""Alignment by `Views.fields`, which come from registering the images. Neither kind has weights."""

from mammo_kernels.spatial import resize_displacement, warp
from mammo_risk.deep.nn.alignment.base import Alignment
from mammo_risk.deep.nn.encoder import Priors
from mammo_risk.deep.nn.maps import Maps
from mammo_risk.deep.nn.views import Views


class ImageAlignment(Alignment):
    """The paper's ImgAlign: the prior is warped, and then encoded."""

    def priors(self, views: Views) -> Priors:
        """Return the real priors, each warped onto its current image."""
        has_prior = views.has_prior
        canvases = views.pairs[has_prior, 1:]
        rows, columns = canvases.shape[2:]
        fields = resize_displacement(views.fields[has_prior], (rows, columns))
        return Priors(warp(canvases, fields)[:, 0], has_prior)

    def unwarped_priors(self, views: Views) -> Priors:
        """Return the latest prior of each image that has one, as it was taken."""
        latest = views.has_prior & views.first
        return Priors(views.pairs[latest, 1], latest)

    def forward(self, maps: Maps, views: Views) -> Maps:
        """Move only the tissue, since the features are of the warped prior already."""
        if maps.tissue is None:
            return maps
        field = resize_displacement(views.fields, maps.grid)
        return maps._replace(tissue=maps.tissue.warped(field))


class ImageFeatureAlignment(Alignment):
    """The paper's ImgFeatAlign: the prior is encoded, and its features are warped by the images' field."""

    def forward(self, maps: Maps, views: Views) -> Maps:
        if maps.prior is maps.current:  # A batch of cached maps in which no image has a prior.
            return maps._replace(field=maps.current.new_zeros(len(maps.current), 2, *maps.grid))
        return maps.warped(resize_displacement(views.fields, maps.grid))
