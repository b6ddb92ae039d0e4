stint_layer(report USES store plan journal transfer)
