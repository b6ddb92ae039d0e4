stint_layer(web USES report PRIVATE Boost::headers stint_crypto uriparser::uriparser)
stint_embed(stint_web stint::web ${CMAKE_CURRENT_SOURCE_DIR}/page)
