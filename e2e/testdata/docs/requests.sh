forge org/app.git
