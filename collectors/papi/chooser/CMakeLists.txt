nvl_add_collector(papi)
add_dependencies(nvl_papi nvl_papi-private nvl_papi-system)
