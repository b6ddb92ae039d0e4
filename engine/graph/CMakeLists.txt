stint_layer(graph USES workflow)
