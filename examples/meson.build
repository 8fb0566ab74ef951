# SPDX-License-Identifier: BSD-3-Clause
foreach example : ['barrier', 'broadcast', 'dc', 'fast_registration', 'file_copy', 'pingpong', 'qp_groups', 'replicated_log', 'relay', 'rping', 'tap']
    executable(example, example + '.c', dependencies: sluice_dep)
endforeach
