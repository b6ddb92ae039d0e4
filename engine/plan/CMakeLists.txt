stint_layer(plan USES graph)
