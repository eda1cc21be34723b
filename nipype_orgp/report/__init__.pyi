from .gallery import evaluation_figures as evaluation_figures
from .notebook import evaluation_html as evaluation_html, model_html as model_html
from .person import write_personal_pages as write_personal_pages
