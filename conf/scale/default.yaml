method: standard # minmax or none
