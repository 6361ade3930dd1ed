"""The usual table-top recipe for a depth camera, as the peer: a RANSAC plane, and Euclidean clusters above it."""

import cv2
import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

# Every second pixel is used. The lengths are in metres.
STEP, ON_PLANE, ABOVE, LINKED, MIN_POINTS = 2, 0.005, 0.01, 0.008, 60


def clusters(depth, lens):
    """Returns a label for each pixel of a depth image in millimetres: 0, or the number of its cluster."""
    z = depth[::STEP, ::STEP] * 1e-3
    v, u = STEP * np.indices(z.shape)
    cloud = np.dstack(((u - lens.cx) / lens.fx * z, (v - lens.cy) / lens.fy * z, z))
    read = cloud[z > 0]
    rng = np.random.default_rng(0)
    # Each row is a plane through three points, as the vector whose product with all its points is 1.
    planes = np.linalg.pinv(rng.choice(read, (100, 3))).sum(axis=2)
    misses = np.abs(rng.choice(read, 2000) @ planes.T - 1) / np.linalg.norm(planes, axis=1)
    plane = planes[(misses < ON_PLANE).sum(axis=0).argmax()]
    standing = (z > 0) & (1 - cloud @ plane > ABOVE * np.linalg.norm(plane))
    a, b = cKDTree(cloud[standing]).query_pairs(LINKED, output_type="ndarray").T
    _, found = connected_components(coo_matrix((np.ones(len(a)), (a, b)), (standing.sum(),) * 2), directed=False)
    labels = np.zeros(z.shape, np.int32)
    labels[standing] = np.where(np.bincount(found)[found] >= MIN_POINTS, found + 1, 0)
    return cv2.resize(labels, depth.shape[::-1], interpolation=cv2.INTER_NEAREST)
