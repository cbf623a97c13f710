"""Sets of instances: their ids, their selection and their stored form."""
