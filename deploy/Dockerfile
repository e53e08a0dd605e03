# From the checkout: docker build --file deploy/Dockerfile --tag deskbell .
FROM python:3.11-slim

WORKDIR /app
# By name, so that neither .env nor var/ gets into the image.
COPY pyproject.toml requirements.txt README.md LICENSE wsgi.py ./
COPY server server
COPY themes themes
COPY functions functions
RUN pip install --no-cache-dir --requirement requirements.txt --editable '.[postgres]' \
    && useradd --system --create-home deskbell \
    && install --directory --owner deskbell --mode 700 var

USER deskbell
# So that the embedding model is downloaded once, not for every new container.
ENV XDG_CACHE_HOME=/app/var/cache
VOLUME /app/var
EXPOSE 8000
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
CMD ["deskbell", "serve", "--host", "0.0.0.0"]
