stint_layer(daemon USES campaign remote PRIVATE Boost::headers)
