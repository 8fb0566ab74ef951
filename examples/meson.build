# SPDX-License-Identifier: BSD-3-Clause
foreach example : ['file_copy', 'pingpong']
    executable(example, example + '.c', dependencies: sluice_dep)
endforeach
