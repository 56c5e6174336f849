nvl_add_collector(os)
