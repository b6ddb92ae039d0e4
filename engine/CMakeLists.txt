foreach(layer workflow graph plan journal store upgrade runner remote campaign daemon report ops web cli)
  add_subdirectory(${layer})
endforeach()
