#: as @ /usr/bin/cordon contain
example=${example/\/usr\/bin\//}
eval "${example/\/src\/app/$PWD}"
