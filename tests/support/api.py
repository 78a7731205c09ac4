import json


class Api:
    """The running service, with numpy arrays allowed in requests."""

    def __init__(self, client):
        self.client = client

    def send(self, path, **body):
        return self.client.post(f"/v1/{path}", content=json.dumps(body, default=lambda value: value.tolist()))

    def post(self, path, **body):
        response = self.send(path, **body)
        assert response.status_code == 200, response.text
        return response.json()

    def get(self, path, **query):
        response = self.client.get(f"/v1/{path}", params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def refusal(self, path, **body):
        """The detail of the 422 that this request must get."""
        response = self.send(path, **body)
        assert response.status_code == 422, response.text[:500]
        assert response.headers["content-type"] == "application/problem+json"
        assert len(response.content) < 5000
        return response.json()["detail"]
