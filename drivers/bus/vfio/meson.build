# SPDX-License-Identifier: BSD-3-Clause
sources = files(
    'vfio_bus.c',
    'vfio_card.c',
    'vfio_container.c',
    'vfio_dma.c',
    'vfio_heaps.c',
    'vfio_host.c',
    'vfio_iommu.c',
    'vfio_iova.c',
    'vfio_physical.c',
)
